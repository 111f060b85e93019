#include "support/fork.hpp"

#include <atomic>

#include <pthread.h>

#include <backplane/error.hpp>

namespace backplane::core {
namespace {

std::atomic<std::uint32_t> forks = 0;
[[maybe_unused]] const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

ProcessMark::ProcessMark() noexcept : forks_(forks.load(std::memory_order_relaxed)) {}

void ProcessMark::expect_same_process(std::string_view subject) const {
    if (!is_inherited()) return;
    fail(ErrorCode::unavailable, subject,
         " was started before this process was forked, and does not survive that. Fork first, or spawn the "
         "process instead");
}

}  // namespace backplane::core
