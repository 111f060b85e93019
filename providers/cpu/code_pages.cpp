#include "cpu/code_pages.hpp"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include <sys/mman.h>

#include <backplane/error.hpp>

namespace backplane::cpu {
namespace {

[[noreturn]] void fail_to(const char* action) {
    const int cause = errno;
    fail(cause == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::compile_failed, "cannot ", action, ": ",
         std::generic_category().message(cause));
}

char* map_pages(std::size_t size) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) fail_to("get memory for the generated code");
    return static_cast<char*>(start);
}

}  // namespace

CodePages::CodePages(std::size_t capacity)
    : capacity_(std::max<std::size_t>(capacity, 1)), start_(map_pages(capacity_)) {}

CodePages::~CodePages() {
    munmap(start_, capacity_);
}

char* CodePages::take(std::uint64_t size, std::uint64_t alignment) {
    void* place = start_ + used_;
    std::size_t room = capacity_ - used_;
    if (size > room || std::align(alignment, size, place, room) == nullptr) return nullptr;
    used_ = capacity_ - room + size;
    return static_cast<char*>(place);
}

void CodePages::make_executable() {
    if (mprotect(start_, capacity_, PROT_READ | PROT_EXEC) != 0)
        fail_to("make the generated code executable");
    __builtin___clear_cache(start_, start_ + used_);
}

}  // namespace backplane::cpu
