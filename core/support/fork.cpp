#include "support/fork.hpp"

#include <atomic>
#include <chrono>
#include <thread>

#include <pthread.h>

#include <backplane/error.hpp>

namespace backplane::core {
namespace {

std::atomic<std::uint32_t> forks = 0;
std::atomic<int> forks_waiting = 0;
std::atomic<int> delays = 0;

constexpr std::chrono::microseconds pause{100};

/// It gives up in the end, because a driver may fork while it holds what the delaying thread waits for.
void wait_for_delays() {
    ++forks_waiting;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    while (delays > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(pause);
}

void begin_as_child() {
    ++forks;
    forks_waiting = delays = 0;
}

[[maybe_unused]] const int counting =
    pthread_atfork(wait_for_delays, [] { --forks_waiting; }, begin_as_child);

}  // namespace

ProcessMark::ProcessMark() noexcept : forks_(forks.load(std::memory_order_relaxed)) {}

void ProcessMark::expect_same_process(std::string_view subject) const {
    if (!is_inherited()) return;
    fail(ErrorCode::unavailable, subject,
         " was started before this process was forked, and does not survive that. Fork first, or spawn the "
         "process instead");
}

ForkDelay::ForkDelay() {
    for (++delays; forks_waiting > 0; ++delays) {
        --delays;
        std::this_thread::sleep_for(pause);
    }
}

ForkDelay::~ForkDelay() {
    --delays;
}

}  // namespace backplane::core
