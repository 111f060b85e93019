#pragma once

// Replaces every form of `operator new`, since a sanitizer's own do not call each other, and end the process
// instead of throwing. One source of a program includes this, and defines these two functions.

#include <algorithm>
#include <cstddef>
#include <new>

namespace backplane::testing {

/// Null if there is no memory.
void* allocate(std::size_t size, std::size_t alignment) noexcept;
void deallocate(void* memory) noexcept;

}  // namespace backplane::testing

// NOLINTBEGIN(misc-definitions-in-headers)
// clang-format off
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
    return backplane::testing::allocate(size, std::max(static_cast<std::size_t>(alignment), alignof(std::max_align_t)));
}
void* operator new(std::size_t size, std::align_val_t alignment) {
    if (void* memory = operator new(size, alignment, std::nothrow)) return memory;
    throw std::bad_alloc();
}
void* operator new(std::size_t size) { return operator new(size, std::align_val_t{1}); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return operator new(size, std::align_val_t{1}, std::nothrow); }
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new[](std::size_t size, std::align_val_t alignment) { return operator new(size, alignment); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return operator new(size, std::nothrow); }

void operator delete(void* memory) noexcept { backplane::testing::deallocate(memory); }
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { operator delete(memory); }
// clang-format on
// NOLINTEND(misc-definitions-in-headers)
