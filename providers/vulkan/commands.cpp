#include "vulkan/commands.hpp"

namespace backplane::vulkan {

Commands::Commands(const Device& device)
    : device_(device),
      pool_(device.make(device.vk.vkCreateCommandPool, device.vk.vkDestroyCommandPool,
                        VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                .queueFamilyIndex = device.physical.queue_family})) {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool_.get(),
                                           .commandBufferCount = 1};
    check(device.vk.vkAllocateCommandBuffers(device.handle(), &info, &buffer_), "create a command buffer");
}

void Commands::record(const std::function<void()>& body) {
    const Instance& vk = device_.vk;
    constexpr VkPipelineStageFlags2 work =
        VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT;
    const VkCommandBufferBeginInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vk.vkResetCommandPool(device_.handle(), pool_.get(), 0), "record commands");
    check(vk.vkBeginCommandBuffer(buffer_, &info), "record commands");
    barrier(work, work, VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT);
    body();
    barrier(work, VK_PIPELINE_STAGE_2_HOST_BIT, VK_ACCESS_2_HOST_READ_BIT | VK_ACCESS_2_HOST_WRITE_BIT);
    check(vk.vkEndCommandBuffer(buffer_), "record commands");
}

void Commands::barrier_between_dispatches() const {
    barrier(VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
            VK_ACCESS_2_SHADER_STORAGE_READ_BIT | VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT);
}

void Commands::barrier(VkPipelineStageFlags2 before, VkPipelineStageFlags2 after,
                       VkAccessFlags2 accesses) const {
    const VkMemoryBarrier2 memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, nullptr, before,
                                  VK_ACCESS_2_MEMORY_WRITE_BIT,       after,   accesses};
    const VkDependencyInfo info{
        .sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &memory};
    device_.vk.vkCmdPipelineBarrier2(buffer_, &info);
}

}  // namespace backplane::vulkan
