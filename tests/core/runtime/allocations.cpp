#include "core/runtime/allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<std::size_t> count = 0;

}  // namespace

std::size_t backplane::testing::allocations() {
    return count;
}

// The standard library's array and non-throwing forms call these.

void* operator new(std::size_t size, std::align_val_t alignment) {
    ++count;
    void* memory = nullptr;
    if (posix_memalign(&memory, std::max(static_cast<std::size_t>(alignment), sizeof(void*)), size) != 0) {
        throw std::bad_alloc();
    }
    return memory;
}

void* operator new(std::size_t size) {
    return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}

void operator delete(void* memory) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::size_t) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::align_val_t) noexcept {
    std::free(memory);
}
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
    std::free(memory);
}
