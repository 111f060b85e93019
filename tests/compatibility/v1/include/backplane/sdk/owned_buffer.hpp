#pragma once

#include <utility>

#include <backplane/sdk/memory.hpp>

namespace backplane {

/// A buffer that is freed with its owner, such as a kernel's copy of a weight. `memory` must outlast it.
class OwnedBuffer {
public:
    OwnedBuffer(DeviceMemory& memory, std::uint64_t size, std::uint64_t alignment)
        : memory_(&memory), buffer_(memory.allocate(size, alignment)) {}
    OwnedBuffer(OwnedBuffer&& other) noexcept
        : memory_(std::exchange(other.memory_, nullptr)), buffer_(other.buffer_) {}
    OwnedBuffer& operator=(OwnedBuffer other) noexcept {
        std::swap(memory_, other.memory_);
        std::swap(buffer_, other.buffer_);
        return *this;
    }
    ~OwnedBuffer() {
        if (memory_ != nullptr) memory_->free(buffer_);
    }

    [[nodiscard]] const DeviceBuffer& get() const { return buffer_; }

private:
    DeviceMemory* memory_;
    DeviceBuffer buffer_;
};

}  // namespace backplane
