#pragma once

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#endif

namespace backplane::testing {

/// While it lives, what this thread allocates may leak, as LLVM's objects do when it gives up.
#if defined(__SANITIZE_ADDRESS__)
using ExpectedLeaks = __lsan::ScopedDisabler;
#else
struct ExpectedLeaks {};
#endif

}  // namespace backplane::testing
