#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace backplane::vulkan {

/// Puts the device's timestamps on the host's clock. Work starts after it is submitted and ends before the
/// host sees that, so each submission bounds the difference between the two. The estimate moves only as far
/// as it must, which also follows drift and a counter that wraps. One thread at a time uses it.
class Clock {
public:
    using Time = std::chrono::steady_clock::time_point;

    /// `start` is by the device's clock.
    Time place(std::chrono::nanoseconds start, std::chrono::nanoseconds duration, Time submitted,
               Time seen_done) {
        const Time latest = std::max(submitted, seen_done - duration);
        const Time placed = std::clamp(zero_ ? *zero_ + start : latest, submitted, latest);
        zero_ = placed - start;
        return placed;
    }

private:
    std::optional<Time> zero_;  ///< When the device's clock was 0.
};

}  // namespace backplane::vulkan
