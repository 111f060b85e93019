#pragma once

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define TEST_IS_SANITIZED 1
#else
#define TEST_IS_SANITIZED 0
#endif

namespace backplane::testing {

/// Whether a sanitizer owns the heap. It has memory of its own, and may have a thread.
inline constexpr bool is_sanitized = TEST_IS_SANITIZED;

}  // namespace backplane::testing
