#pragma once

#include <deque>

#include "faults.hpp"

namespace flawed {

using Work = std::function<void()>;

/// Work happens only when it is asked about, so a fault in the order shows in every run.
class Queue {
public:
    void submit(Work work) {
        const std::scoped_lock lock(mutex_);
        pending_.insert(has("queue_out_of_order") ? pending_.begin() : pending_.end(), std::move(work));
    }

    [[nodiscard]] std::size_t submitted() const {
        const std::scoped_lock lock(mutex_);
        return ended_ + pending_.size();
    }

    /// Runs at most `most` of the first `count` pieces of work, and tells whether they have all ended.
    bool advance(std::size_t count, std::size_t most = SIZE_MAX) {
        const std::scoped_lock lock(mutex_);
        for (; ended_ < count && most > 0; ++ended_, --most, pending_.pop_front()) {
            try {
                pending_.front()();
            } catch (...) {
                if (failure_ || has("swallows_queued_failure")) continue;
                failure_ = std::current_exception();
                failed_ = ended_;
            }
        }
        return ended_ >= count;
    }

    void throw_failure_among(std::size_t count) const {
        const std::scoped_lock lock(mutex_);
        if (failure_ && failed_ < count) std::rethrow_exception(failure_);
    }

    std::exception_ptr take_failure() {
        const std::scoped_lock lock(mutex_);
        return std::exchange(failure_, nullptr);
    }

private:
    mutable std::mutex mutex_;
    std::deque<Work> pending_;
    std::size_t ended_ = 0;
    std::exception_ptr failure_;
    std::size_t failed_ = 0;
};

class QueueEvent final : public Event {
public:
    explicit QueueEvent(std::shared_ptr<Queue> queue)
        : queue_(std::move(queue)), count_(queue_->submitted()) {}

    [[nodiscard]] bool is_done() const override {
        return has("event_done_early") || queue_->advance(count_, 1);
    }

    void wait() override {
        queue_->advance(has("wait_returns_early") && count_ > 0 ? count_ - 1 : count_);
        queue_->throw_failure_among(count_);
    }

private:
    std::shared_ptr<Queue> queue_;
    std::size_t count_;
};

class QueueStream final : public Stream {
public:
    explicit QueueStream(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}

    std::unique_ptr<Event> record() override { return std::make_unique<QueueEvent>(queue_); }

    void wait_for(Event& event) override {
        if (!has("ignores_wait_for")) event.wait();
    }

    void synchronize() override {
        queue_->advance(queue_->submitted());
        if (const std::exception_ptr failure = queue_->take_failure()) std::rethrow_exception(failure);
    }

    static void submit(Stream* stream, Work work) {
        if (stream == nullptr) return work();
        static_cast<QueueStream*>(stream)->queue_->submit(std::move(work));
    }

private:
    std::shared_ptr<Queue> queue_;
};

}  // namespace flawed
