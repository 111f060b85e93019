#pragma once

#include <set>

#include "codegen/gpu/glsl.hpp"
#include "vulkan/instance.hpp"

namespace backplane::vulkan {

/// The features that matter here. It points into itself, so it cannot be copied.
struct Features {
    explicit Features(bool with_matrices);
    Features(const Features&) = delete;
    Features& operator=(const Features&) = delete;
    ~Features() = default;

    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
    VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
    VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
    VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
    VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
};

/// Of the largest heap on the device.
struct Heap {
    std::uint64_t bytes = 0;
    std::optional<std::uint64_t> free_bytes;  ///< What is left of this process's budget.
};

/// What a driver says about one of its devices.
struct PhysicalDevice {
    PhysicalDevice(const Instance& instance, VkPhysicalDevice device);

    [[nodiscard]] bool has(const char* extension) const { return extensions.contains(extension); }
    [[nodiscard]] Heap largest_heap() const;
    [[nodiscard]] VkPhysicalDeviceMemoryProperties memory_types() const;
    /// Turns on what generated shaders use.
    void choose_features(Features& features) const;

    const Instance& vk;
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties{};
    /// Why it cannot be used. The members below are only set if this is empty.
    std::string problem;

    std::set<std::string, std::less<>> extensions;
    std::array<std::uint8_t, VK_UUID_SIZE> uuid{};
    std::optional<VkPhysicalDevicePCIBusInfoPropertiesEXT> pci;
    std::string driver;
    std::uint32_t queue_family = 0;
    std::uint32_t timestamp_bits = 0;
    std::uint64_t largest_buffer = 0;
    std::uint64_t import_alignment = 0;  ///< 0 if it cannot import the host's memory.
    bool fixes_subgroup_size = false;    ///< A pipeline must ask for the target's.
    codegen::gpu::GlslTarget shaders;

private:
    void find_queue();
    void read_properties();
    void read_features();

    /// With 16 lanes, lavapipe's compiler crashes on cooperative matrices, and in `lp_build_pack` when it
    /// splits a 64-bit operation on a constant into halves.
    bool is_wide_lavapipe_ = false;
};

}  // namespace backplane::vulkan
