#pragma once

#include "conformance/rig.hpp"

namespace backplane::core::conformance {

/// The host passes ranges of an allocation at multiples of this.
inline constexpr std::uint64_t range_alignment = 256;

/// Shares a buffer, and gives it back when its last holder lets go.
using OwnedBuffer = std::shared_ptr<const DeviceBuffer>;

OwnedBuffer adopt(DeviceMemory& memory, const DeviceBuffer& buffer);
OwnedBuffer allocate(DeviceMemory& memory, std::uint64_t size, std::uint64_t alignment = range_alignment);

/// `offset` is a multiple of `range_alignment`.
DeviceBuffer range_of(DeviceBuffer whole, std::uint64_t offset, std::uint64_t size);

enum class Placement : std::uint8_t {
    device,  ///< Inside an allocation of the device.
    /// In the host's memory, and ending at a page that cannot be read: it is aligned no further than its size
    /// makes it, and even a read beyond its end shows.
    caller,
};

/// Bytes for the device to work on, between guard bytes that it must leave alone.
class GuardedBuffer {
public:
    GuardedBuffer(DeviceMemory& memory, std::span<const std::byte> contents,
                  std::byte guard = std::byte{0x5a}, Placement placement = Placement::device);

    [[nodiscard]] const DeviceBuffer& range() const { return range_; }
    /// The contents. Throws if a guard has changed, and calls the buffer `name` then.
    [[nodiscard]] Bytes read(const std::string& name) const;

private:
    DeviceMemory* memory_;  ///< Null for the caller's memory.
    std::byte guard_;
    OwnedBuffer owner_;
    DeviceBuffer whole_{};  ///< With the guards.
    DeviceBuffer range_{};
};

}  // namespace backplane::core::conformance
