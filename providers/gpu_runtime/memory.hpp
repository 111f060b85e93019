#pragma once

#include "common/allocations.hpp"
#include "common/staging_pool.hpp"
#include "gpu_runtime/stream.hpp"

namespace backplane::gpu_runtime {

/// A buffer's handle is its address on the device.
inline Address address_of(const DeviceBuffer& buffer) {
    return reinterpret_cast<std::uintptr_t>(buffer.handle) + buffer.offset;
}

/// It allocates from a pool of its own, so the settings of the host's pools stay as they are.
class GpuMemory final : public DeviceMemory {
public:
    GpuMemory(const Device& device, Streams& streams, std::uint32_t index);

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override;
    void free(const DeviceBuffer& buffer) noexcept override;

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override;
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override;
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override;
    [[nodiscard]] bool are_compatible(const DeviceBuffer& first, const DeviceBuffer& second) const override;
    void synchronize() override { streams_.wait_for_all(); }
    [[nodiscard]] MemoryInfo info() const override;

private:
    struct Allocation {
        Owned memory;
        std::uint64_t size;
    };

    Owned obtain(Size size, std::string_view action);
    std::shared_ptr<Owned> borrow(std::uint64_t size, Queue& queue);

    const Device& device_;
    Streams& streams_;
    Owned pool_;  ///< Null if the device has no pools.
    Queue pool_queue_;
    StagingPool<Owned> staging_;
    mutable std::mutex mutex_;
    std::map<const void*, Allocation> allocations_;
    AllocatedBytes allocated_;
};

}  // namespace backplane::gpu_runtime
