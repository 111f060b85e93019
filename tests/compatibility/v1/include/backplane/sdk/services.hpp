#pragma once

#include <cstddef>
#include <exception>
#include <mutex>

#include <backplane/c/progress.h>
#include <backplane/error.hpp>

// What the host lends to one compilation or one run. All are views, valid during that call.

namespace backplane {

class Executor {
public:
    /// Without a table, tasks run on the calling thread.
    explicit Executor(const bp_executor* table = nullptr) : table_(table) {}

    [[nodiscard]] const bp_executor* table() const { return table_; }
    [[nodiscard]] std::size_t threads() const { return table_ != nullptr ? table_->threads : 1; }

    /// Calls `task(index)` for each index below `count`. Tasks must not wait for one another. The
    /// first exception is rethrown once all have ended.
    template <typename Task>
    void parallel_for(std::size_t count, const Task& task) const {
        if (count <= 1 || threads() == 1) {
            for (std::size_t index = 0; index < count; ++index) task(index);
            return;
        }
        struct Job {
            const Task& task;
            std::mutex mutex;
            std::exception_ptr failure;
        } job{task, {}, {}};
        const bp_task trampoline = [](void* argument, std::size_t index) {
            auto& shared = *static_cast<Job*>(argument);
            try {
                shared.task(index);
            } catch (...) {
                const std::scoped_lock lock(shared.mutex);
                if (!shared.failure) shared.failure = std::current_exception();
            }
        };
        table_->parallel_for(table_->context, count, trampoline, &job);
        if (job.failure) std::rethrow_exception(job.failure);
    }

private:
    const bp_executor* table_;
};

class Cancellation {
public:
    explicit Cancellation(const bp_cancellation* table = nullptr) : table_(table) {}

    [[nodiscard]] const bp_cancellation* table() const { return table_; }
    [[nodiscard]] bool is_requested() const {
        return table_ != nullptr && table_->is_requested(table_->context) != 0;
    }
    void throw_if_requested() const {
        if (is_requested()) fail(ErrorCode::cancelled, "the work was cancelled");
    }

private:
    const bp_cancellation* table_;
};

/// Only the thread that it was lent to may use it.
class ProgressReporter {
public:
    explicit ProgressReporter(const bp_progress* table = nullptr) : table_(table) {}

    [[nodiscard]] const bp_progress* table() const { return table_; }
    /// `done` of the `total` parts of `stage` have ended. A total of 0 means that it is not known.
    void report(const char* stage, std::size_t done, std::size_t total) const {
        if (table_ != nullptr) table_->report(table_->context, stage, done, total);
    }

private:
    const bp_progress* table_;
};

struct Services {
    Executor executor = Executor();
    Cancellation cancellation = Cancellation();
    ProgressReporter progress = ProgressReporter();
};

}  // namespace backplane
