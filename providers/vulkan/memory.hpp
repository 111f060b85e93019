#pragma once

#include <map>
#include <set>

#include "common/allocations.hpp"
#include "vulkan/staging.hpp"

namespace backplane::vulkan {

class VulkanMemory final : public DeviceMemory {
public:
    VulkanMemory(const Device& device, Queue& queue, std::uint32_t index)
        : device_(device), queue_(queue), index_(index), allocated_(index), staging_(device, queue) {}

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override;
    DeviceBuffer import_host_memory(std::span<std::byte> memory) override;
    void free(const DeviceBuffer& buffer) noexcept override;

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override;
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override;
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override;
    void synchronize() override { queue_.wait(queue_.latest()); }
    [[nodiscard]] MemoryInfo info() const override;

    /// Fails unless `buffer` is one of this device's, and has room for `size` bytes.
    [[nodiscard]] Region region_of(const DeviceBuffer& buffer, std::uint64_t size) const;

private:
    struct Allocation {
        std::unique_ptr<Buffer> buffer;
        std::uint64_t size;
    };

    /// Then queued work reads and writes it without the host's help.
    [[nodiscard]] bool is_imported(std::span<const std::byte> memory) const;

    const Device& device_;
    Queue& queue_;
    std::uint32_t index_;
    mutable std::mutex mutex_;
    /// By handle. That of imported memory is its address, which may be imported more than once.
    std::multimap<const void*, Allocation> allocations_;
    std::set<const Buffer*> imports_;
    AllocatedBytes allocated_;
    Staging staging_;  ///< Last, so that its destructor waits before anything is freed.
};

}  // namespace backplane::vulkan
