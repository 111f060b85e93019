#pragma once

#include "common/staging_pool.hpp"
#include "vulkan/buffer.hpp"
#include "vulkan/commands.hpp"
#include "vulkan/stream.hpp"

namespace backplane::vulkan {

/// Copies to, from and on the device, in pieces through a bounded pool of mapped buffers. Any thread may use
/// it.
class Staging {
public:
    Staging(const Device& device, Queue& queue);
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;
    ~Staging() { queue_.drain(queue_.latest()); }

    /// `from` has been read when it returns.
    void upload(std::span<const std::byte> from, const Region& to, VulkanStream& stream);
    void download(const Region& from, std::span<std::byte> to, VulkanStream& stream);
    void copy(const Region& from, const Region& to, std::uint64_t size, VulkanStream& stream);

private:
    struct Transfer {
        Buffer buffer;
        Commands commands;
    };

    std::shared_ptr<Transfer> borrow(std::uint64_t size);
    VkCommandBuffer record(Transfer& transfer, const Region& from, const Region& to,
                           std::uint64_t size) const;

    const Device& device_;
    Queue& queue_;
    StagingPool<Transfer> pool_;
};

}  // namespace backplane::vulkan
