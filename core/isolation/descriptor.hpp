#pragma once

#include <cerrno>
#include <system_error>
#include <utility>

#include <unistd.h>

#include <backplane/error.hpp>

namespace backplane::core::isolation {

/// Owns a file descriptor. A negative number stands for none.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() {
        if (is_open()) close(number_);
    }

    [[nodiscard]] int get() const { return number_; }
    [[nodiscard]] bool is_open() const { return number_ >= 0; }

private:
    int number_ = -1;
};

/// Throws with `errno` unless a system call has succeeded.
inline void expect_success(bool has_succeeded, const char* action) {
    if (has_succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    fail(ErrorCode::unavailable, "isolation cannot ", action, ": ", cause);
}

}  // namespace backplane::core::isolation
