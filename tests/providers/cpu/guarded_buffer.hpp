#pragma once

#include <algorithm>

#include <sys/mman.h>
#include <unistd.h>

#include <backplane/sdk/memory.hpp>

namespace backplane::cpu::testing {

/// Ends at an inaccessible page, and has a pattern before it.
class GuardedBuffer {
public:
    explicit GuardedBuffer(std::size_t size)
        : size_(size),
          page_(static_cast<std::size_t>(getpagesize())),
          usable_(((size / page_) + 2) * page_),
          start_(static_cast<std::byte*>(
              mmap(nullptr, usable_ + page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        std::fill_n(start_, usable_, pattern);
        mprotect(start_ + usable_, page_, PROT_NONE);
    }
    GuardedBuffer(const GuardedBuffer&) = delete;
    ~GuardedBuffer() { munmap(start_, usable_ + page_); }

    [[nodiscard]] std::span<std::byte> bytes() const { return {start_ + usable_ - size_, size_}; }
    [[nodiscard]] DeviceBuffer buffer() const { return {bytes().data(), 0, size_, 1, 0, BP_MEMORY_HOST}; }
    [[nodiscard]] bool is_intact() const {
        return std::all_of(start_, bytes().data(), [](std::byte byte) { return byte == pattern; });
    }

private:
    static constexpr std::byte pattern{0xFF};  // A NaN, so that reading it shows.

    std::size_t size_;
    std::size_t page_;
    std::size_t usable_;
    std::byte* start_;
};

}  // namespace backplane::cpu::testing
