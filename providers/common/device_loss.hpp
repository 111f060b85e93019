#pragma once

#include <backplane/error.hpp>

namespace backplane {

/// From then on the provider must say that it is not available, for the host to start another.
template <typename... Cause>
[[noreturn]] void fail_as_lost(const Cause&... cause) {
    fail(ErrorCode::device_lost, "the device was lost: ", cause..., ". Compile the model again to reopen it");
}

}  // namespace backplane
