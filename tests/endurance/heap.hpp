#pragma once

// This program's heap, which the library and the plugins share, is counted and can be made to fail.
// Under a sanitizer that holds only for `operator new`.

#include <cstdint>

#include "sanitizers.hpp"

namespace backplane::testing {

/// The bytes that any thread has allocated and not freed.
std::int64_t heap_bytes();

/// While it lives, the leak sanitizer passes over what this thread allocates.
struct ExpectedLeaks {
    ExpectedLeaks();
    ExpectedLeaks(const ExpectedLeaks&) = delete;
    ExpectedLeaks& operator=(const ExpectedLeaks&) = delete;
    ~ExpectedLeaks();
};

/// While it lives, an allocation of this thread fails after `successes` others.
class Shortage {
public:
    enum class Length : std::uint8_t { once, lasting };

    Shortage(std::int64_t successes, Length length);
    Shortage(const Shortage&) = delete;
    Shortage& operator=(const Shortage&) = delete;
    ~Shortage();

    /// Of this thread's latest one.
    static bool has_struck();
};

}  // namespace backplane::testing
