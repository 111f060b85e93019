#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

namespace backplane::cpu_runtime {

/// Deals a step's tasks to threads. Each starts on a share of its own, so that it finds its data where
/// the step before left it, and then helps the others, so that a slow or absent thread delays nobody.
class TaskShares {
public:
    explicit TaskShares(std::size_t most_threads) : shares_(most_threads) {}

    /// Call it while no thread is in `work`.
    void deal(std::int64_t tasks, std::size_t threads) {
        constexpr std::int64_t claims_per_share = 32;
        const auto count = static_cast<std::int64_t>(threads);
        threads_ = threads;
        claim_ = std::max<std::int64_t>(tasks / count / claims_per_share, 1);
        for (std::int64_t thread = 0; thread < count; ++thread) {
            Share& share = shares_[static_cast<std::size_t>(thread)];
            share.next.store(tasks * thread / count, std::memory_order_relaxed);
            share.end = tasks * (thread + 1) / count;
        }
    }

    /// Calls `run(first, end)` on ranges of tasks until none is left.
    template <typename Run>
    void work(std::size_t thread, const Run& run) {
        for (std::size_t turn = 0; turn < threads_; ++turn) {
            Share& share = shares_[(thread + turn) % threads_];
            while (share.next.load(std::memory_order_relaxed) < share.end) {
                const std::int64_t first = share.next.fetch_add(claim_, std::memory_order_relaxed);
                if (first < share.end) run(first, std::min(first + claim_, share.end));
            }
        }
    }

private:
    struct alignas(128) Share {
        std::atomic<std::int64_t> next = 0;
        std::int64_t end = 0;
    };

    std::vector<Share> shares_;
    std::size_t threads_ = 1;
    std::int64_t claim_ = 1;
};

}  // namespace backplane::cpu_runtime
