#include "core/runtime/allocations.hpp"

#include <atomic>
#include <cstdlib>

#include "replaced_new.hpp"

namespace backplane::testing {
namespace {

std::atomic<std::size_t> count = 0;

}  // namespace

std::size_t allocations() {
    return count;
}

void* allocate(std::size_t size, std::size_t alignment) noexcept {
    ++count;
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void deallocate(void* memory) noexcept {
    std::free(memory);
}

}  // namespace backplane::testing
