#include "endurance/heap.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

#include <malloc.h>

extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace backplane::testing {
namespace {

std::atomic<std::int64_t> bytes = 0;
thread_local std::int64_t successes_left = -1;
thread_local bool lasts = false;
thread_local bool was_short = false;

bool is_short() {
    if (successes_left < 0) return false;
    if (successes_left > 0) return --successes_left < 0;
    if (!lasts) successes_left = -1;
    errno = ENOMEM;
    return was_short = true;
}

void* counted(void* memory) {
    if (memory != nullptr) bytes += static_cast<std::int64_t>(malloc_usable_size(memory));
    return memory;
}

void* uncounted(void* memory) {
    if (memory != nullptr) bytes -= static_cast<std::int64_t>(malloc_usable_size(memory));
    return memory;
}

}  // namespace

std::int64_t heap_bytes() {
    return bytes;
}

ExpectedLeaks::ExpectedLeaks() {
    if (__lsan_disable != nullptr) __lsan_disable();
}

ExpectedLeaks::~ExpectedLeaks() {
    if (__lsan_enable != nullptr) __lsan_enable();
}

Shortage::Shortage(std::int64_t successes, Length length) {
    successes_left = successes;
    lasts = length == Length::lasting;
    was_short = false;
}

Shortage::~Shortage() {
    successes_left = -1;
}

bool Shortage::has_struck() {
    return was_short;
}

}  // namespace backplane::testing

using backplane::testing::counted;
using backplane::testing::is_short;
using backplane::testing::uncounted;

#pragma GCC visibility push(default)
#if TEST_SANITIZER_OWNS_HEAP

#include "replaced_new.hpp"

void* backplane::testing::allocate(std::size_t size, std::size_t alignment) noexcept {
    void* memory = nullptr;
    return !is_short() && posix_memalign(&memory, alignment, size) == 0 ? counted(memory) : nullptr;
}

void backplane::testing::deallocate(void* memory) noexcept {
    std::free(uncounted(memory));
}

#else

// The library and each plugin have an `operator new` of their own, and all of those call these.
extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
void __libc_free(void* memory);

void* malloc(std::size_t size) noexcept {
    return is_short() ? nullptr : counted(__libc_malloc(size));
}

void* calloc(std::size_t count, std::size_t size) noexcept {
    return is_short() ? nullptr : counted(__libc_calloc(count, size));
}

void* realloc(void* memory, std::size_t size) noexcept {
    return is_short() ? nullptr : counted(__libc_realloc(uncounted(memory), size));
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
    return is_short() ? nullptr : counted(__libc_memalign(alignment, size));
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
    return aligned_alloc(alignment, size);
}

int posix_memalign(void** result, std::size_t alignment, std::size_t size) noexcept {
    void* memory = aligned_alloc(alignment, size);
    if (memory == nullptr) return ENOMEM;
    *result = memory;
    return 0;
}

void free(void* memory) noexcept {
    __libc_free(uncounted(memory));
}
}

#endif
#pragma GCC visibility pop
