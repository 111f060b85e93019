#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include <backplane/c/common.h>

#include "support/fork.hpp"

namespace backplane::core {

/// The threads that all models of a runtime share. They start with the first parallel work of each process,
/// spin briefly between calls, and then sleep.
///
/// A call hands index `n` to worker `n` whenever that one is free, so that work which is divided the same
/// way twice finds its data in the same cache. What no worker has begun, the caller does itself.
class ThreadPool {
public:
    static constexpr std::size_t most_threads = 1024;

    /// `threads` includes the caller's, and is from 1 to `most_threads`.
    explicit ThreadPool(std::size_t threads);
    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    ~ThreadPool();

    [[nodiscard]] const bp_executor* executor() const { return &executor_; }

private:
    class Worker;

    void start_workers() noexcept;
    void parallel_for(std::size_t count, bp_task task, void* argument) noexcept;

    bp_executor executor_;
    std::vector<Worker> workers_;
    std::mutex starting_;
    std::atomic<bool> has_started_ = false;
    std::atomic<ProcessMark> starter_;
};

/// Throws unless a caller's executor is complete.
void check_executor(const bp_executor& executor);

}  // namespace backplane::core
