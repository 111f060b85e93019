#pragma once

#include <chrono>

namespace backplane::core {

inline void pause_processor() {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

/// Polls without a system call. False if the condition does not come to hold in time.
template <typename Condition>
bool spin_until(const Condition& holds, std::chrono::microseconds patience) {
    constexpr int polls_per_clock_reading = 64;
    std::chrono::steady_clock::time_point deadline;
    for (bool first = true;; first = false) {
        for (int poll = 0; poll < polls_per_clock_reading; ++poll) {
            if (holds()) return true;
            pause_processor();
        }
        const auto now = std::chrono::steady_clock::now();
        if (first) deadline = now + patience;
        if (now >= deadline) return false;
    }
}

}  // namespace backplane::core
