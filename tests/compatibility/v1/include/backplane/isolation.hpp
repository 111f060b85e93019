#pragma once

#include <cstdint>

namespace backplane {

/// How much of a plugin's code runs in child processes. The numbers are those of `bp_isolation`.
enum class Isolation : std::int32_t {
    none = 1,
    discovery = 2,  ///< Looking for devices. A device that is then opened runs in the caller's process.
    full = 3,
};

}  // namespace backplane
