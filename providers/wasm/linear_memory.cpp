#include "wasm/linear_memory.hpp"

#include <sys/mman.h>

#include "wasm/toolchain.hpp"

namespace backplane::wasm {
namespace {

constexpr std::uint64_t capacity = most_pages * page_bytes;

std::uint64_t rounded_up(std::uint64_t number, std::uint64_t step) {
    return (number + step - 1) / step * step;
}

}  // namespace

LinearMemory::LinearMemory(const Engine& engine) : engine_(engine), pages_(reserved_bytes / page_bytes) {
    constexpr std::string_view action = "make a memory";
    Handle made = nullptr;
    engine.check(
        ErrorCode::unavailable, action,
        engine.new_memory_type(pages_, true, most_pages, false, true, std::countr_zero(page_bytes), &made));
    const Owned type(made, engine.delete_memory_type);
    engine.check(ErrorCode::unavailable, action, engine.new_memory(engine.handle(), type.get(), &made));
    handle_.reset(made);
    base_ = engine.memory_data(made);
}

void LinearMemory::grow_to(std::uint64_t end) {
    const std::uint64_t pages = rounded_up(end, page_bytes) / page_bytes;
    if (pages <= pages_) return;
    std::uint64_t before = 0;
    engine_.check(ErrorCode::out_of_memory, "grow its memory",
                  engine_.grow_memory(handle(), pages - pages_, &before));
    pages_ = pages;
}

DeviceBuffer LinearMemory::allocate(std::uint64_t size, std::uint64_t alignment) {
    if (!std::has_single_bit(alignment))
        fail(ErrorCode::invalid_argument, "alignment ", alignment, " is not a power of two");
    const auto base = reinterpret_cast<std::uintptr_t>(base_);
    const auto aligned = [&](std::uint64_t offset) { return rounded_up(base + offset, alignment) - base; };
    const std::uint64_t length = std::clamp<std::uint64_t>(size, 1, capacity);
    const std::scoped_lock lock(mutex_);
    std::uint64_t start = aligned(reserved_bytes);
    for (const auto& [next_start, next_end] : taken_) {
        if (start + length <= next_start) break;
        start = aligned(next_end);
    }
    if (start + length > capacity) {
        fail(ErrorCode::out_of_memory, "WebAssembly's memory ends at 4 GiB, and has no room for ", size,
             " bytes beside the ", allocated_, " that are in use");
    }
    grow_to(start + length);
    taken_.emplace(start, start + length);
    peak_ = std::max(peak_, allocated_ += size);
    return {base_ + start, 0, size, alignment, 0, BP_MEMORY_DEVICE};
}

void LinearMemory::free(const DeviceBuffer& buffer) noexcept {
    constexpr std::uint64_t worth_returning = 1 << 20;
    const std::uint64_t start = offset_of(buffer.handle);
    if (buffer.size >= worth_returning) {
        const std::uint64_t first = rounded_up(start, page_bytes);
        madvise(base_ + first, (start + buffer.size - first) / page_bytes * page_bytes, MADV_DONTNEED);
    }
    const std::scoped_lock lock(mutex_);
    if (taken_.erase(start) != 0) allocated_ -= buffer.size;
}

MemoryInfo LinearMemory::info() const {
    const std::scoped_lock lock(mutex_);
    MemoryInfo totals;
    totals.total_bytes = capacity;
    totals.free_bytes = capacity - reserved_bytes - allocated_;
    totals.allocated_bytes = allocated_;
    totals.peak_allocated_bytes = peak_;
    return totals;
}

}  // namespace backplane::wasm
