#include "gpu_runtime/queue.hpp"

#include <backplane/boundary.hpp>

namespace backplane::gpu_runtime {

Ticket Queue::mark(std::function<void()> finish, std::span<const std::byte> fills) {
    const std::scoped_lock lock(mutex_);
    try {
        if (idle_events_.empty()) idle_events_.push_back(device_.make_event(untimed_event));
        device_.call("record an event", &Functions::record_event, idle_events_.back().get(), stream());
        pending_.emplace_back();
    } catch (...) {
        // What `finish` holds is about to be freed, and the stream may still use it.
        device_.attempt(&Functions::wait_for_stream, stream());
        throw;
    }
    pending_.back() = {++marks_, std::move(idle_events_.back()), std::move(finish), fills};
    idle_events_.pop_back();
    return marks_;
}

void Queue::wait_until_filled(std::span<const std::byte> memory) {
    Ticket last = 0;
    {
        const std::scoped_lock lock(mutex_);
        for (const Pending& work : pending_) {
            if (overlap(work.fills, memory)) last = work.ticket;
        }
    }
    wait(last);
}

bool Queue::is_done(Ticket ticket) {
    {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find(pending_, ticket, &Pending::ticket);
        if (found == pending_.end()) return true;
        const Result result = device_.attempt(&Functions::query_event, found->event.get());
        if (result != success) return result != not_ready;
    }
    wait(ticket);
    return true;
}

void Queue::finish_up_to(Ticket ticket) {
    for (; !pending_.empty() && pending_.front().ticket <= ticket; pending_.pop_front()) {
        Pending& work = pending_.front();
        device_.call("finish its work", &Functions::wait_for_event, work.event.get());
        try {
            if (work.finish) work.finish();
        } catch (...) {
            outcome_->note_failure(work.ticket);
        }
        idle_events_.push_back(std::move(work.event));
    }
}

/// The caller may free its memory once it hears of a failure, so no `finish` may be left to write there.
void Queue::abandon() noexcept {
    if (pending_.empty()) return;
    device_.attempt(&Functions::wait_for_stream, stream());
    outcome_->note_failure(pending_.front().ticket);
    pending_.clear();
}

void Queue::wait(Ticket ticket) {
    const std::scoped_lock lock(mutex_);
    try {
        finish_up_to(ticket);
    } catch (...) {
        abandon();
        throw;
    }
}

void Queue::drain() noexcept {
    device_.attempt(&Functions::wait_for_stream, stream());
    guarded(nullptr, [&] { wait(); });
}

std::shared_ptr<const Outcome> Queue::outcome() const {
    const std::scoped_lock lock(mutex_);
    return outcome_;
}

void Queue::throw_failure(const Outcome& outcome, Ticket ticket) const {
    const std::scoped_lock lock(mutex_);
    if (const std::exception_ptr failure = outcome.failure_up_to(ticket)) std::rethrow_exception(failure);
}

void Queue::synchronize() {
    try {
        device_.call("finish its work", &Functions::wait_for_stream, stream());
        wait();
    } catch (...) {
        const std::scoped_lock lock(mutex_);
        abandon();
        outcome_ = std::make_shared<Outcome>();
        throw;
    }
    const std::scoped_lock lock(mutex_);
    if (const std::exception_ptr failure = outcome_->failure_up_to(marks_)) {
        // Events that were recorded before keep the old one.
        outcome_ = std::make_shared<Outcome>();
        std::rethrow_exception(failure);
    }
}

}  // namespace backplane::gpu_runtime
