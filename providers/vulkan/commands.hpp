#pragma once

#include "vulkan/device.hpp"

namespace backplane::vulkan {

/// A command buffer with a pool of its own, so that any thread can record it.
class Commands {
public:
    explicit Commands(const Device& device);

    [[nodiscard]] VkCommandBuffer handle() const { return buffer_; }

    /// Replaces the commands, which must not be pending. They come after all that was submitted before them,
    /// and the host can read what they write.
    void record(const std::function<void()>& body);
    /// Later dispatches wait for the earlier ones, and see their results.
    void barrier_between_dispatches() const;

private:
    void barrier(VkPipelineStageFlags2 before, VkPipelineStageFlags2 after, VkAccessFlags2 accesses) const;

    const Device& device_;
    Owned<VkCommandPool> pool_;
    VkCommandBuffer buffer_ = VK_NULL_HANDLE;
};

}  // namespace backplane::vulkan
