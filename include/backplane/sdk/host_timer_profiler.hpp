#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <utility>

#include <backplane/sdk/profiler.hpp>

namespace backplane {

/// A profiler that adds up what it is told, by the operation's name, in every running session.
class HostTimerProfiler final : public HardwareProfiler {
public:
    /// Records the time from `time()` to its own end, unless an exception ends it.
    class Timer {
    public:
        Timer(HostTimerProfiler& profiler, const KernelStep& step) : profiler_(profiler), step_(step) {
            if (!profiler.is_recording()) return;
            exceptions_ = std::uncaught_exceptions();
            start_ = Clock::now();
        }
        Timer(const Timer&) = delete;
        Timer& operator=(const Timer&) = delete;

        // NOLINTNEXTLINE(bugprone-exception-escape): it never throws while another exception is under way.
        ~Timer() noexcept(false) {
            if (!start_ || std::uncaught_exceptions() > exceptions_) return;
            OperationProfile call;
            call.total_ms = std::chrono::duration<double, std::milli>(Clock::now() - *start_).count();
            call.name = step_.name;
            call.nodes = step_.nodes;
            profiler_.record(call);
        }

    private:
        using Clock = std::chrono::steady_clock;

        HostTimerProfiler& profiler_;
        const KernelStep& step_;
        std::optional<Clock::time_point> start_;
        int exceptions_ = 0;
    };

    /// One relaxed load, which is all that a timer costs while no session runs.
    [[nodiscard]] bool is_recording() const { return running_.load(std::memory_order_relaxed) > 0; }

    /// `step` must outlast the timer.
    [[nodiscard]] Timer time(const KernelStep& step) { return {*this, step}; }
    Timer time(KernelStep&&) = delete;

    /// Adds one call, or `measured.calls` of them. Times, energy and vendor metrics are summed, memory is
    /// the most seen, and utilisation and power are averaged over time.
    void record(const OperationProfile& measured) {
        if (!is_recording()) return;
        const std::scoped_lock lock(mutex_);
        for (auto& [name, session] : sessions_) {
            if (session.is_running) session.operations[measured.name].add(measured);
        }
    }

    void start(std::string_view session) override {
        const std::scoped_lock lock(mutex_);
        if (!std::exchange(sessions_[std::string(session)].is_running, true)) ++running_;
    }

    void stop(std::string_view session) override {
        const std::scoped_lock lock(mutex_);
        require(session);
        if (std::exchange(sessions_.find(session)->second.is_running, false)) --running_;
    }

    [[nodiscard]] ProfileSummary summary(std::string_view session) const override {
        const std::scoped_lock lock(mutex_);
        require(session);
        ProfileSummary result;
        result.session = session;
        for (const auto& [name, totals] : sessions_.find(session)->second.operations) {
            result.total_ms += totals.profile.total_ms;
            add_to(result.energy_joules, totals.profile.energy_joules);
            result.operations.push_back(totals.profile);
        }
        std::ranges::stable_sort(result.operations, std::greater(), &OperationProfile::total_ms);
        return result;
    }

    void reset() override {
        const std::scoped_lock lock(mutex_);
        sessions_.clear();
        running_ = 0;
    }

private:
    struct Totals {
        OperationProfile profile;
        double utilization_ms = 0;  ///< The time over which that figure was reported.
        double power_ms = 0;

        void add(const OperationProfile& measured) {
            if (profile.calls == 0) {
                profile.name = measured.name;
                profile.nodes = measured.nodes;
            }
            profile.calls += std::max<std::uint64_t>(measured.calls, 1);
            profile.total_ms += measured.total_ms;
            profile.memory_bytes = std::max(profile.memory_bytes, measured.memory_bytes);
            add_to(profile.energy_joules, measured.energy_joules);
            average(profile.utilization, utilization_ms, measured.utilization, measured.total_ms);
            average(profile.power_watts, power_ms, measured.power_watts, measured.total_ms);
            for (const auto& [metric, value] : measured.vendor_metrics)
                profile.vendor_metrics[metric] += value;
        }
    };

    struct Session {
        bool is_running = false;
        std::map<std::string, Totals> operations;
    };

    static void add_to(std::optional<double>& sum, std::optional<double> part) {
        if (part) sum = sum.value_or(0) + *part;
    }

    static void average(std::optional<double>& mean, double& covered_ms, std::optional<double> value,
                        double ms) {
        if (!value) return;
        covered_ms += ms;
        mean = mean && covered_ms > 0 ? *mean + ((*value - *mean) * ms / covered_ms) : *value;
    }

    void require(std::string_view session) const {
        if (!sessions_.contains(session))
            fail(ErrorCode::not_found, "no profiling session '", session, "' was started");
    }

    mutable std::mutex mutex_;
    std::map<std::string, Session, std::less<>> sessions_;
    std::atomic<int> running_ = 0;
};

}  // namespace backplane
