#include "vulkan/physical_device.hpp"

namespace backplane::vulkan {
namespace {

using codegen::gpu::FragmentShape;
using codegen::gpu::Target;

/// The largest shape for f16 into f32 whose tiles fit into shared memory.
std::optional<FragmentShape> choose_fragments(const Instance& vk, VkPhysicalDevice device) {
    constexpr std::uint32_t longest_side = 16;
    const auto shapes = enumerate<VkCooperativeMatrixPropertiesKHR>(
        [&](auto... list) {
            check(vk.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, list...),
                  "list its matrix shapes");
        },
        {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, .scope = VK_SCOPE_SUBGROUP_KHR});
    std::optional<FragmentShape> best;
    for (const VkCooperativeMatrixPropertiesKHR& shape : shapes) {
        const auto fits = [](std::uint32_t side) { return side == longest_side || side == longest_side / 2; };
        const bool suits = shape.scope == VK_SCOPE_SUBGROUP_KHR &&
                           shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == shape.AType &&
                           shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == shape.CType &&
                           fits(shape.MSize) && fits(shape.NSize) && fits(shape.KSize);
        if (suits && (!best || std::int64_t{shape.MSize} * shape.NSize * shape.KSize >
                                   best->rows * best->columns * best->depth))
            best = {shape.MSize, shape.NSize, shape.KSize};
    }
    return best;
}

/// On some devices, what is asked for one width binds others.
void read_float_controls(const VkPhysicalDeviceVulkan12Properties& device,
                         codegen::gpu::GlslTarget& shaders) {
    const VkShaderFloatControlsIndependence independence = device.denormBehaviorIndependence;
    const bool any_apart = independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    shaders.f16_follows_f64 = independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
    shaders.f32 = {device.shaderSignedZeroInfNanPreserveFloat32 != 0,
                   any_apart && device.shaderDenormPreserveFloat32 != 0};
    shaders.f64 = {device.shaderSignedZeroInfNanPreserveFloat64 != 0,
                   any_apart && device.shaderDenormPreserveFloat64 != 0 &&
                       (!shaders.f16_follows_f64 || device.shaderDenormPreserveFloat16 != 0)};
    shaders.f32.nearest = device.shaderRoundingModeRTEFloat32 != 0 &&
                          device.roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    shaders.f64.nearest = device.shaderRoundingModeRTEFloat64 != 0 &&
                          device.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
}

}  // namespace

Features::Features(bool with_matrices) {
    if (with_matrices) v13.pNext = &matrices;
}

PhysicalDevice::PhysicalDevice(const Instance& instance, VkPhysicalDevice device)
    : vk(instance), handle(device) {
    vk.vkGetPhysicalDeviceProperties(handle, &properties);
    if (properties.apiVersion < VK_API_VERSION_1_3) {
        problem = concatenate("its driver has Vulkan ", VK_API_VERSION_MAJOR(properties.apiVersion), '.',
                              VK_API_VERSION_MINOR(properties.apiVersion),
                              ", and 1.3 is needed. Install a newer driver.");
        return;
    }
    for (const VkExtensionProperties& extension : enumerate<VkExtensionProperties>([&](auto... list) {
             check(vk.vkEnumerateDeviceExtensionProperties(handle, nullptr, list...), "list its extensions");
         }))
        extensions.emplace(extension.extensionName);
    find_queue();
    read_properties();
    read_features();
}

void PhysicalDevice::find_queue() {
    const auto families = enumerate<VkQueueFamilyProperties>(
        [&](auto... list) { vk.vkGetPhysicalDeviceQueueFamilyProperties(handle, list...); });
    const auto found = std::ranges::find_if(
        families, [](const auto& family) { return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
    if (found == families.end()) {
        problem = "it has no queue for computing";
        return;
    }
    queue_family = static_cast<std::uint32_t>(found - families.begin());
    timestamp_bits = found->timestampValidBits;
}

void PhysicalDevice::read_properties() {
    VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in.
    VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &v13};
    VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT import{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
    if (has(VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME)) import.pNext = std::exchange(all.pNext, &import);
    if (has(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
        pci = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT, all.pNext};
        all.pNext = &*pci;
    }
    vk.vkGetPhysicalDeviceProperties2(handle, &all);

    std::ranges::copy(v11.deviceUUID, uuid.begin());
    driver = concatenate(v12.driverName, ' ', v12.driverInfo);
    largest_buffer = std::min(v11.maxMemoryAllocationSize, v13.maxBufferSize);
    import_alignment = import.minImportedHostPointerAlignment;
    read_float_controls(v12, shaders);
    is_wide_lavapipe_ = v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE && v11.subgroupSize > 8;

    Target& target = shaders.target;
    const VkPhysicalDeviceLimits& limits = properties.limits;
    target.shared_bytes = limits.maxComputeSharedMemorySize;
    target.threads =
        std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= 256 ? 256 : 128;
    const bool can_fix = (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    const std::int64_t most_threads =
        can_fix ? std::int64_t{v13.maxComputeWorkgroupSubgroups} * v11.subgroupSize : target.threads;
    const bool shuffles = (v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0 &&
                          (v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
    const bool has_known_size = can_fix || v13.minSubgroupSize == v13.maxSubgroupSize;
    if (!shuffles || !has_known_size || most_threads < 128) return;
    target.subgroup = v11.subgroupSize;
    if (most_threads < target.threads) target.threads = 128;
    fixes_subgroup_size = can_fix;
}

void PhysicalDevice::read_features() {
    Features features(has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME));
    vk.vkGetPhysicalDeviceFeatures2(handle, &features.all);
    Target& target = shaders.target;
    target.has_int64 = features.all.features.shaderInt64 != 0;
    shaders.hides_wide_constants = is_wide_lavapipe_ && target.has_int64;
    target.has_fp64 = features.all.features.shaderFloat64 != 0;
    target.stores_8_bits = features.v12.storageBuffer8BitAccess != 0;
    target.stores_16_bits = features.v11.storageBuffer16BitAccess != 0;
    if (features.matrices.cooperativeMatrix != 0 && !is_wide_lavapipe_ && features.v12.shaderFloat16 != 0 &&
        target.subgroup > 1 && 4 * target.subgroup <= target.threads && target.shared_bytes >= 32 << 10) {
        if (const std::optional<FragmentShape> shape = choose_fragments(vk, handle))
            target.fragments.emplace(Precision::fp16, *shape);
    }
}

void PhysicalDevice::choose_features(Features& features) const {
    // Vulkan 1.3 has all of these.
    features.v12.timelineSemaphore = features.v12.bufferDeviceAddress =
        features.v12.shaderSubgroupExtendedTypes = VK_TRUE;
    features.v13.synchronization2 = features.v13.maintenance4 = VK_TRUE;
    features.v13.subgroupSizeControl = features.v13.computeFullSubgroups = VK_TRUE;

    const Target& target = shaders.target;
    const auto flag = [](bool is_on) { return is_on ? VK_TRUE : VK_FALSE; };
    features.all.features.shaderInt64 = flag(target.has_int64);
    features.all.features.shaderFloat64 = flag(target.has_fp64);
    features.v12.storageBuffer8BitAccess = flag(target.stores_8_bits);
    features.v11.storageBuffer16BitAccess = flag(target.stores_16_bits);
    features.matrices.cooperativeMatrix = features.v12.shaderFloat16 = flag(!target.fragments.empty());
    features.v12.vulkanMemoryModel = features.v12.vulkanMemoryModelDeviceScope =
        features.matrices.cooperativeMatrix;
}

VkPhysicalDeviceMemoryProperties PhysicalDevice::memory_types() const {
    VkPhysicalDeviceMemoryProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    vk.vkGetPhysicalDeviceMemoryProperties2(handle, &all);
    return all.memoryProperties;
}

Heap PhysicalDevice::largest_heap() const {
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    if (has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) all.pNext = &budget;
    vk.vkGetPhysicalDeviceMemoryProperties2(handle, &all);
    Heap largest;
    for (std::uint32_t i = 0; i < all.memoryProperties.memoryHeapCount; ++i) {
        const VkMemoryHeap& heap = all.memoryProperties.memoryHeaps[i];
        if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0 || heap.size <= largest.bytes) continue;
        largest.bytes = heap.size;
        if (all.pNext != nullptr)
            largest.free_bytes = budget.heapBudget[i] - std::min(budget.heapBudget[i], budget.heapUsage[i]);
    }
    return largest;
}

}  // namespace backplane::vulkan
