#include "runtime/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <bitset>
#include <chrono>
#include <thread>

#include <backplane/error.hpp>

#include "support/spin.hpp"

namespace backplane::core {
namespace {

using std::chrono::microseconds;

/// Longer than the serial stretches inside a run, and too short to matter in an idle process.
constexpr microseconds worker_spin{300};
constexpr microseconds caller_spin{200};
/// Two lines, because processors fetch them in pairs.
constexpr std::size_t false_sharing_distance = 128;

/// Lets one thread wait for a condition on sequentially consistent atomics. Ringing makes no system call
/// unless it sleeps.
class Doorbell {
public:
    /// Spins again after each ring: even if that work is gone by then, more usually follows.
    template <typename Condition>
    void wait_until(const Condition& holds, microseconds patience) {
        while (!spin_until(holds, patience)) {
            const std::uint32_t rings = rings_;
            asleep_ = true;
            if (!holds()) rings_.wait(rings);
            asleep_ = false;
        }
    }

    void ring() {
        if (!asleep_) return;
        ++rings_;
        rings_.notify_all();
    }

private:
    std::atomic<std::uint32_t> rings_ = 0;
    std::atomic<bool> asleep_ = false;
};

struct Job {
    bp_task task;
    void* argument;
    std::size_t count;
    /// The next index that is reserved for nobody. Null if there are none, which spares its cache line.
    std::atomic<std::size_t>* unreserved;

    void run_from(std::size_t reserved) const {
        task(argument, reserved);
        if (unreserved == nullptr) return;
        for (std::size_t index = (*unreserved)++; index < count; index = (*unreserved)++)
            task(argument, index);
    }
};

}  // namespace

/// One thread and its mailbox. A caller owns it from a successful `offer` until `withdraw` or `collect`.
class alignas(false_sharing_distance) ThreadPool::Worker {
public:
    Worker() = default;
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    ~Worker() {
        state_ = State::stopping;
        work_arrived_.ring();
        if (thread_.joinable()) thread_.join();
    }

    /// False if the system has no more threads. Offers to this worker then end up withdrawn.
    bool start(std::size_t reserved_index) noexcept {
        try {
            thread_ = std::thread([this, reserved_index] { serve(reserved_index); });
            return true;
        } catch (const std::exception&) {
            return false;
        }
    }

    bool offer(const Job& job) {
        if (!change(State::idle, State::claimed)) return false;
        job_ = job;
        state_ = State::offered;
        work_arrived_.ring();
        return true;
    }

    /// True if the worker had not begun.
    bool withdraw() { return state_ == State::offered && change(State::offered, State::idle); }

    void collect() {
        work_ended_.wait_until([&] { return state_ == State::finished; }, caller_spin);
        state_.store(State::idle, std::memory_order_release);
    }

private:
    enum class State : std::uint8_t { idle, claimed, offered, running, finished, stopping };

    bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

    void serve(std::size_t reserved_index) {
        const auto is_called = [&] {
            const State state = state_;
            return state == State::offered || state == State::stopping;
        };
        while (state_ != State::stopping) {
            work_arrived_.wait_until(is_called, worker_spin);
            if (!change(State::offered, State::running)) continue;
            job_.run_from(reserved_index);
            state_ = State::finished;
            work_ended_.ring();
        }
    }

    std::atomic<State> state_ = State::idle;
    Job job_{};
    Doorbell work_arrived_;
    Doorbell work_ended_;
    std::thread thread_;
};

ThreadPool::ThreadPool(std::size_t threads)
    : executor_{sizeof(bp_executor), this, threads,
                [](void* pool, std::size_t count, bp_task task, void* argument) {
                    static_cast<ThreadPool*>(pool)->parallel_for(count, task, argument);
                }} {
    if (threads < 1 || threads > most_threads) {
        fail(ErrorCode::invalid_argument, "the number of threads is ", threads, ", but must be from 1 to ",
             most_threads);
    }
    workers_ = std::vector<Worker>(threads - 1);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::start_workers() noexcept {
    const auto are_running = [&] { return has_started_ && !starter_.load().is_inherited(); };
    if (are_running()) return;
    const std::scoped_lock lock(starting_);
    if (are_running()) return;
    // A forked child has none of its parent's threads, so their workers cannot even be destroyed.
    for (Worker& worker : workers_) std::construct_at(&worker);
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
        if (!workers_[worker].start(worker + 1)) break;
    }
    starter_ = ProcessMark();
    has_started_ = true;
}

void ThreadPool::parallel_for(std::size_t count, bp_task task, void* argument) noexcept {
    if (count == 0) return;
    const std::size_t helpers = std::min(workers_.size(), count - 1);
    if (helpers > 0) start_workers();
    alignas(false_sharing_distance) std::atomic<std::size_t> unreserved = helpers + 1;
    const Job job{task, argument, count, count > helpers + 1 ? &unreserved : nullptr};

    std::bitset<most_threads> engaged;
    for (std::size_t worker = 0; worker < helpers; ++worker) engaged[worker] = workers_[worker].offer(job);
    job.run_from(0);
    for (std::size_t worker = 0; worker < helpers; ++worker) {
        if (engaged[worker] && !workers_[worker].withdraw()) continue;
        engaged[worker] = false;
        task(argument, worker + 1);
    }
    for (std::size_t worker = 0; worker < helpers; ++worker) {
        if (engaged[worker]) workers_[worker].collect();
    }
}

void check_executor(const bp_executor& executor) {
    if (executor.threads == 0 || executor.parallel_for == nullptr)
        fail(ErrorCode::invalid_argument, "an executor needs a `parallel_for` and at least one thread");
}

}  // namespace backplane::core
