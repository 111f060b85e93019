#pragma once

#include <span>

#include "vulkan/device.hpp"

namespace backplane::vulkan {

/// A place in a buffer.
struct Region {
    VkBuffer buffer = VK_NULL_HANDLE;
    VkDeviceSize offset = 0;
    VkDeviceAddress address = 0;
    std::uint64_t serial = 0;  ///< Of the buffer. Unlike its handle, it is never used again.

    [[nodiscard]] Region operator+(std::uint64_t bytes) const {
        return {buffer, offset + bytes, address + bytes, serial};
    }
    bool operator==(const Region&) const = default;
};

/// A `VkBuffer` with its memory.
class Buffer {
public:
    /// Fails rather than exceed the heap's budget, where a driver would start to page.
    static Buffer on_device(const Device& device, std::uint64_t size, std::uint64_t alignment);
    /// Coherent, mapped, and filled with zeros.
    static Buffer on_host(const Device& device, std::uint64_t size);
    /// Covers the whole pages that `memory` lies in.
    static Buffer imported(const Device& device, std::span<std::byte> memory);

    [[nodiscard]] const Region& start() const { return start_; }
    /// Empty if it is on the device.
    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

private:
    Buffer(const Device& device, Owned<VkDeviceMemory> memory, Owned<VkBuffer> buffer,
           std::span<std::byte> bytes);

    Owned<VkDeviceMemory> memory_;  ///< Null if it is the allocator's.
    Owned<VkBuffer> buffer_;
    Region start_;
    std::span<std::byte> bytes_;
};

}  // namespace backplane::vulkan
