#pragma once

#include <algorithm>
#include <bit>

#include <backplane/sdk/memory.hpp>

// The checks and the counting of every `DeviceMemory`.

namespace backplane {

inline void expect_alignment(std::uint64_t alignment) {
    if (!std::has_single_bit(alignment))
        fail(ErrorCode::invalid_argument, "an alignment of ", alignment, " is no power of two");
}

/// Fails unless `size` bytes, from `offset` on, fit a buffer of `room`.
inline void expect_room_at(std::uint64_t offset, std::uint64_t size, std::uint64_t room) {
    if (offset > room || size > room - offset)
        fail(ErrorCode::invalid_argument, offset + size, " bytes do not fit a buffer of ", room);
}

/// Counts the bytes of one device's buffers, under its memory's lock.
class AllocatedBytes {
public:
    explicit AllocatedBytes(std::uint32_t device) : device_(device) {}

    /// Gives the buffer that it has counted.
    DeviceBuffer add(void* handle, std::uint64_t size, std::uint64_t alignment) {
        now_ += size;
        peak_ = std::max(peak_, now_);
        return {.handle = handle,
                .size = size,
                .alignment = alignment,
                .device = device_,
                .space = BP_MEMORY_DEVICE};
    }
    void remove(std::uint64_t size) { now_ -= size; }

    [[nodiscard]] std::uint64_t now() const { return now_; }
    [[nodiscard]] std::uint64_t peak() const { return peak_; }

private:
    std::uint32_t device_;
    std::uint64_t now_ = 0;
    std::uint64_t peak_ = 0;
};

}  // namespace backplane
