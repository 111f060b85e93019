#include "vulkan/device.hpp"

#include <vma/vk_mem_alloc.h>

namespace backplane::vulkan {
namespace {

Owned<VkDevice> open_device(const PhysicalDevice& physical) {
    const bool has_matrices = !physical.shaders.target.fragments.empty();
    std::vector<const char*> extensions;
    if (has_matrices) extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    for (const char* name :
         {VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME}) {
        if (physical.has(name)) extensions.push_back(name);
    }
    Features features(has_matrices);
    physical.choose_features(features);
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                        .queueFamilyIndex = physical.queue_family,
                                        .queueCount = 1,
                                        .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &features.all,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue,
                                  .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
    VkDevice device = VK_NULL_HANDLE;
    check(physical.vk.vkCreateDevice(physical.handle, &info, nullptr, &device), "open the device");
    return {device, [destroy = physical.vk.vkDestroyDevice](VkDevice opened) { destroy(opened, nullptr); }};
}

Owned<VmaAllocator> make_allocator(const PhysicalDevice& physical, VkDevice device) {
    // The allocator's own 256 MiB would be most of what a small model takes.
    constexpr VkDeviceSize block_bytes = 64 << 20;
    const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = physical.vk.vkGetInstanceProcAddr,
                                       .vkGetDeviceProcAddr = physical.vk.vkGetDeviceProcAddr};
    VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                .physicalDevice = physical.handle,
                                .device = device,
                                .preferredLargeHeapBlockSize = block_bytes,
                                .pVulkanFunctions = &functions,
                                .instance = physical.vk.handle,
                                .vulkanApiVersion = VK_API_VERSION_1_3};
    if (physical.has(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
        info.flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    VmaAllocator allocator = nullptr;
    check(vmaCreateAllocator(&info, &allocator), "create an allocator");
    return {allocator, vmaDestroyAllocator};
}

}  // namespace

Device::Device(const PhysicalDevice& physical_device)
    : physical(physical_device),
      vk(physical.vk),
      device_(open_device(physical)),
      allocator_(make_allocator(physical, handle())) {}

}  // namespace backplane::vulkan
