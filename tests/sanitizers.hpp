#pragma once

#define TEST_SANITIZER_OWNS_HEAP (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))

namespace backplane::testing {

/// Such a sanitizer has memory of its own, and makes each allocation slow.
inline constexpr bool sanitizer_owns_heap = TEST_SANITIZER_OWNS_HEAP;
inline constexpr bool has_thread_sanitizer = __has_feature(thread_sanitizer);

}  // namespace backplane::testing
