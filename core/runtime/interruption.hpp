#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <optional>

#include <backplane/sdk/services.hpp>

namespace backplane::core {

/// What ends a context's work early: a request, or its timeout. Providers see both as a cancellation.
class Interruption {
public:
    Interruption() = default;
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;

    [[nodiscard]] Cancellation cancellation() const { return Cancellation(&table_); }

    /// Any thread may call it. It holds until `forget_request`.
    void request() { is_requested_ = true; }
    void forget_request() { is_requested_.store(false, std::memory_order_relaxed); }

    /// 0 is none.
    void set_timeout(double seconds) {
        if (std::isnan(seconds) || seconds < 0)
            fail(ErrorCode::invalid_argument, "the timeout is ", seconds, " seconds, but must be 0 or more");
        timeout_ = Seconds(seconds);
    }

    /// Does `work` under the timeout.
    void watch(const auto& work) {
        if (timeout_ == Seconds::zero()) return work();
        struct Timing {
            std::optional<Clock::time_point>& start;
            ~Timing() { start.reset(); }
        } const timing{start_ = Clock::now()};
        try {
            work();
        } catch (const Error& error) {
            if (error.code() != ErrorCode::cancelled || is_requested_ || !is_overdue()) throw;
            fail(ErrorCode::timed_out, "the run took longer than its timeout of ", timeout_.count(), " s");
        }
    }

private:
    using Clock = std::chrono::steady_clock;
    using Seconds = std::chrono::duration<double>;

    [[nodiscard]] bool is_overdue() const { return start_ && Clock::now() - *start_ >= timeout_; }

    static std::int32_t is_due(void* context) {
        const auto& self = *static_cast<const Interruption*>(context);
        return self.is_requested_ || self.is_overdue() ? 1 : 0;
    }

    std::atomic<bool> is_requested_ = false;
    Seconds timeout_{};
    std::optional<Clock::time_point> start_;  ///< Of the work that is timed.
    bp_cancellation table_{sizeof(bp_cancellation), this, is_due};
};

/// Is requested when one of two others is.
class EitherCancellation {
public:
    EitherCancellation(Cancellation first, Cancellation second) : first_(first), second_(second) {}
    EitherCancellation(const EitherCancellation&) = delete;
    EitherCancellation& operator=(const EitherCancellation&) = delete;

    [[nodiscard]] Cancellation get() const { return Cancellation(&table_); }

private:
    static std::int32_t is_due(void* context) {
        const auto& self = *static_cast<const EitherCancellation*>(context);
        return self.first_.is_requested() || self.second_.is_requested() ? 1 : 0;
    }

    Cancellation first_;
    Cancellation second_;
    bp_cancellation table_{sizeof(bp_cancellation), this, is_due};
};

}  // namespace backplane::core
