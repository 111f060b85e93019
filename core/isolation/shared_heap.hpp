#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>

#include "isolation/system_call.hpp"

namespace backplane::core::isolation {

/// Maps all of a heap's file. Empty if there is no room for it.
std::span<std::byte> map_heap(int descriptor);

/// The memory that the host shares with one server: a sparse file as large as the machine's memory, which
/// both map once. Only the host allocates, and it keeps its books where the server cannot write. Any thread
/// may use it.
class SharedHeap {
public:
    struct Release {
        SharedHeap* heap;
        void operator()(std::byte* address) const noexcept { heap->free(address); }
    };
    using Block = std::unique_ptr<std::byte, Release>;

    explicit SharedHeap(std::uint64_t most_bytes = UINT64_MAX);
    SharedHeap(const SharedHeap&) = delete;
    SharedHeap& operator=(const SharedHeap&) = delete;
    ~SharedHeap();

    /// For the server. The heap itself no longer needs it.
    Descriptor take_file() { return std::move(file_); }

    /// The first block is at the start of the heap. `alignment` is a power of two.
    Block allocate(std::uint64_t size, std::uint64_t alignment = granule);
    void free(std::byte* address) noexcept;

    [[nodiscard]] bool contains(std::uintptr_t address, std::uint64_t size) const {
        const std::uint64_t offset = address - reinterpret_cast<std::uintptr_t>(memory_.data());
        return offset <= memory_.size() && size <= memory_.size() - offset;
    }

private:
    static constexpr std::uint64_t granule = 256;

    struct Gaps {
        std::map<std::byte*, std::uint64_t> sizes;
        std::set<std::pair<std::uint64_t, std::byte*>> by_size;

        void add(std::byte* start, std::uint64_t size);
        /// Takes the entries of `others` in place of those in a range, which allocates nothing.
        void replace(std::byte* start, std::uint64_t size, Gaps& others) noexcept;
    };

    Descriptor file_;
    std::span<std::byte> memory_;
    std::mutex mutex_;
    std::map<std::byte*, std::uint64_t> blocks_;
    Gaps gaps_;
};

}  // namespace backplane::core::isolation
