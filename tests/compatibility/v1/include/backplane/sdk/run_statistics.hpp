#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include <backplane/records.hpp>

namespace backplane {

/// Counts and times the executions of a kernel or a device, without a lock. Any thread may use it.
class RunStatistics {
public:
    /// A run without a duration, such as one that was only queued, is counted but not timed.
    void record(std::optional<std::chrono::nanoseconds> duration) {
        if (!duration) {
            ++untimed_runs_;
            return;
        }
        const std::int64_t time = duration->count();
        for (std::int64_t least = least_; time < least && !least_.compare_exchange_weak(least, time);) {
        }
        for (std::int64_t most = most_; time > most && !most_.compare_exchange_weak(most, time);) {
        }
        total_ += time;
        ++timed_runs_;
    }

    void reset() {
        timed_runs_ = untimed_runs_ = 0;
        total_ = most_ = 0;
        least_ = INT64_MAX;
    }

    [[nodiscard]] KernelStats kernel_stats() const {
        const std::uint64_t timed = timed_runs_;
        KernelStats stats;
        stats.runs = timed + untimed_runs_;
        if (timed == 0) return stats;
        const double mean = milliseconds(total_) / static_cast<double>(timed);
        stats.most_ms = milliseconds(most_);
        stats.least_ms =
            std::min(milliseconds(least_), *stats.most_ms);  // Another thread may be resetting them.
        // The total may already hold a run that another thread has yet to count.
        stats.mean_ms = std::clamp(mean, *stats.least_ms, *stats.most_ms);
        return stats;
    }

    [[nodiscard]] ProviderStats provider_stats(const MemoryInfo& memory = {}) const {
        const KernelStats counted = kernel_stats();
        ProviderStats stats;
        stats.operations = counted.runs;
        stats.mean_ms = counted.mean_ms;
        stats.memory_bytes = memory.allocated_bytes;
        stats.peak_memory_bytes = memory.peak_allocated_bytes;
        return stats;
    }

private:
    static double milliseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

    std::atomic<std::uint64_t> timed_runs_ = 0;
    std::atomic<std::uint64_t> untimed_runs_ = 0;
    std::atomic<std::int64_t> total_ = 0;
    std::atomic<std::int64_t> least_ = INT64_MAX;
    std::atomic<std::int64_t> most_ = 0;
};

}  // namespace backplane
