#pragma once

#include <vector>

#include <vulkan/vulkan_core.h>

#include "common/shared_library.hpp"

// clang-format off
#define BACKPLANE_VULKAN_FUNCTIONS(X) \
    X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory) X(vkBeginCommandBuffer) \
    X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline) X(vkCmdCopyBuffer) \
    X(vkCmdDispatch) X(vkCmdPipelineBarrier2) X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp2) \
    X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDescriptorPool) \
    X(vkCreateDescriptorSetLayout) X(vkCreateDevice) X(vkCreatePipelineCache) X(vkCreatePipelineLayout) \
    X(vkCreateQueryPool) X(vkCreateSemaphore) X(vkCreateShaderModule) X(vkDestroyBuffer) \
    X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout) X(vkDestroyDevice) \
    X(vkDestroyInstance) X(vkDestroyPipeline) X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout) \
    X(vkDestroyQueryPool) X(vkDestroySemaphore) X(vkDestroyShaderModule) X(vkDeviceWaitIdle) \
    X(vkEndCommandBuffer) X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) \
    X(vkFreeMemory) X(vkGetBufferDeviceAddress) X(vkGetBufferMemoryRequirements) X(vkGetDeviceProcAddr) \
    X(vkGetDeviceQueue) X(vkGetMemoryHostPointerPropertiesEXT) \
    X(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR) X(vkGetPhysicalDeviceFeatures2) \
    X(vkGetPhysicalDeviceMemoryProperties2) X(vkGetPhysicalDeviceProperties) \
    X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties) \
    X(vkGetPipelineCacheData) X(vkGetQueryPoolResults) X(vkGetSemaphoreCounterValue) X(vkQueueSubmit2) \
    X(vkResetCommandPool) X(vkUpdateDescriptorSets) X(vkWaitSemaphores)
// clang-format on

namespace backplane::vulkan {

/// Throws an `Error` whose code suits a result that is one. `action` completes "Vulkan could not".
void check(VkResult result, std::string_view action);

/// Calls a function that lists things, once for their number and once for them.
template <typename Item, typename List>
std::vector<Item> enumerate(const List& list, const Item& blank = {}) {
    std::uint32_t count = 0;
    list(&count, nullptr);
    std::vector<Item> items(count, blank);
    list(&count, items.data());
    items.resize(count);
    return items;
}

WantedLibrary wanted_loader();

/// A `VkInstance`, and the functions that are called on it and its devices.
class Instance {
public:
    explicit Instance(const SharedLibrary& loader);
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;
    ~Instance();

    VkInstance handle = VK_NULL_HANDLE;
    PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;  // NOLINT(readability-identifier-naming)
#define BACKPLANE_DECLARE(name) PFN_##name name = nullptr;
    BACKPLANE_VULKAN_FUNCTIONS(BACKPLANE_DECLARE)
#undef BACKPLANE_DECLARE
};

}  // namespace backplane::vulkan
