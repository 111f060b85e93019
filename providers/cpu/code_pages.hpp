#pragma once

#include <cstddef>
#include <cstdint>

namespace backplane::cpu {

/// One mapping for all of a kernel's code and constants, since Linux gives a process only about 65,000.
class CodePages {
public:
    explicit CodePages(std::size_t capacity);
    CodePages(const CodePages&) = delete;
    CodePages& operator=(const CodePages&) = delete;
    ~CodePages();

    /// Zeros that may be written until `make_executable`. Null if there is no room.
    char* take(std::uint64_t size, std::uint64_t alignment);
    void make_executable();

private:
    std::size_t capacity_;
    std::size_t used_ = 0;
    char* start_;
};

}  // namespace backplane::cpu
