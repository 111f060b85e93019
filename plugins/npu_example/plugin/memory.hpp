#pragma once

#include <bit>

#include <backplane/sdk/memory.hpp>
#include <backplane/sdk/worker_stream.hpp>

#include "driver/device.hpp"

namespace npu {

inline Range range_of(const backplane::DeviceBuffer& buffer) {
    return {std::bit_cast<Handle>(buffer.handle), buffer.offset, buffer.size};
}

/// The driver's memory. The host never looks inside a handle, so it can be the driver's own.
class Memory final : public backplane::DeviceMemory {
public:
    using DeviceBuffer = backplane::DeviceBuffer;
    using Stream = backplane::Stream;
    using WorkerStream = backplane::WorkerStream;

    Memory(Device& device, backplane::WorkerStreams& streams) : device_(device), streams_(streams) {}

    /// Each allocation is an address space of its own, and so has any alignment.
    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        return {std::bit_cast<void*>(device_.allocate(size)), 0, size, alignment, 0, BP_MEMORY_DEVICE};
    }
    void free(const DeviceBuffer& buffer) noexcept override { device_.free(range_of(buffer).handle); }

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        WorkerStream::submit(stream, [=, this] { device_.write(from, range_of(to)); });
    }
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        WorkerStream::submit(stream, [=, this] { device_.read(range_of(from), to); });
    }
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        WorkerStream::submit(stream, [=, this] { device_.copy(range_of(from), range_of(to)); });
    }

    void synchronize() override { streams_.wait_until_idle(); }
    [[nodiscard]] backplane::MemoryInfo info() const override {
        return {.total_bytes = Device::memory_bytes, .free_bytes = device_.free_bytes()};
    }

private:
    Device& device_;
    backplane::WorkerStreams& streams_;
};

}  // namespace npu
