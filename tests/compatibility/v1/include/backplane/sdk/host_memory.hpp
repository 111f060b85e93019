#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <new>

#include <backplane/sdk/memory.hpp>

namespace backplane {

/// The memory of a device that computes in the host's address space.
class HostMemory : public DeviceMemory {
public:
    [[nodiscard]] bp_memory_space space() const override { return BP_MEMORY_HOST; }

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        if (!std::has_single_bit(alignment)) {
            fail(ErrorCode::invalid_argument, "alignment ", alignment, " is not a power of two");
        }
        void* address =
            size <= PTRDIFF_MAX ? ::operator new(size, std::align_val_t{alignment}, std::nothrow) : nullptr;
        if (address == nullptr)
            fail(ErrorCode::out_of_memory, "cannot allocate ", size, " bytes of host memory");
        const std::uint64_t now = allocated_ += size;
        std::uint64_t peak = peak_;
        while (peak < now && !peak_.compare_exchange_weak(peak, now)) {
        }
        return {address, 0, size, alignment, 0, BP_MEMORY_HOST};
    }

    void free(const DeviceBuffer& buffer) noexcept override {
        allocated_ -= buffer.size;
        ::operator delete(buffer.handle, std::align_val_t{buffer.alignment});
    }

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        copy(from, {host_address(to), to.size}, stream);
    }
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        copy({host_address(from), from.size}, to, stream);
    }
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        copy({host_address(from), from.size}, {host_address(to), to.size}, stream);
    }

    [[nodiscard]] MemoryInfo info() const override {
        MemoryInfo totals;
        totals.allocated_bytes = allocated_;
        totals.peak_allocated_bytes = peak_;
        return totals;
    }

private:
    static void copy(std::span<const std::byte> from, std::span<std::byte> to, Stream* stream) {
        expect_room(from.size(), to.size());
        if (stream != nullptr) stream->synchronize();
        if (!from.empty()) std::memmove(to.data(), from.data(), from.size());
    }

    std::atomic<std::uint64_t> allocated_ = 0;
    std::atomic<std::uint64_t> peak_ = 0;
};

}  // namespace backplane
