#pragma once

#include <cerrno>
#include <system_error>

#include <backplane/error.hpp>

#include "support/descriptor.hpp"

namespace backplane::core::isolation {

/// Throws with `errno` unless a system call has succeeded.
inline void expect_success(bool has_succeeded, const char* action) {
    if (has_succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    fail(ErrorCode::unavailable, "isolation cannot ", action, ": ", cause);
}

}  // namespace backplane::core::isolation
