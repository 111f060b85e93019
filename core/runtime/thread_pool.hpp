#pragma once

#include <mutex>
#include <vector>

#include <backplane/c/common.h>

namespace backplane::core {

/// The threads that all models of a runtime share. They start with the first parallel work, spin briefly
/// between calls, and then sleep.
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

    void parallel_for(std::size_t count, bp_task task, void* argument) noexcept;

    bp_executor executor_;
    std::vector<Worker> workers_;
    std::once_flag started_;
};

}  // namespace backplane::core
