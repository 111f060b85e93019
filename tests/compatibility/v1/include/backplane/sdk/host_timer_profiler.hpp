#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <utility>

#include <sys/syscall.h>
#include <unistd.h>

#include <backplane/sdk/profiler.hpp>

namespace backplane {

/// A profiler that adds up what it is told, by the operation's name, in every running session.
class HostTimerProfiler final : public HardwareProfiler {
public:
    using Clock = std::chrono::steady_clock;

    /// A session's timeline keeps its first and its latest events, half of these each.
    static constexpr std::size_t most_events = 1 << 15;
    /// Further names are added up as one.
    static constexpr std::size_t most_names = 1 << 15;

    /// Records the time from `time()` to its own end, unless an exception ends it.
    class Timer {
    public:
        Timer(HostTimerProfiler& profiler, const KernelStep& step, OperationKind kind)
            : profiler_(profiler), step_(step), kind_(kind) {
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
            call.description = step_.description;
            call.kind = kind_;
            profiler_.record(call, start_);
        }

    private:
        HostTimerProfiler& profiler_;
        const KernelStep& step_;
        OperationKind kind_;
        std::optional<Clock::time_point> start_;
        int exceptions_ = 0;
    };

    /// One relaxed load, which is all that a timer costs while no session runs.
    [[nodiscard]] bool is_recording() const { return running_.load(std::memory_order_relaxed) > 0; }

    /// `step` must outlast the timer.
    [[nodiscard]] Timer time(const KernelStep& step, OperationKind kind = OperationKind::compute) {
        return {*this, step, kind};
    }
    Timer time(KernelStep&&, OperationKind = OperationKind::compute) = delete;

    /// Adds one call, or `measured.calls` of them. Times, work, energy and vendor metrics are summed, memory
    /// is the most seen, and utilisation and power are averaged over time. With `began` it is on the
    /// timeline.
    void record(const OperationProfile& measured, std::optional<Clock::time_point> began = std::nullopt) {
        if (!is_recording()) return;
        const std::scoped_lock lock(mutex_);
        for (auto& [name, session] : sessions_) {
            if (session.is_running) session.add(measured, began);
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

    [[nodiscard]] Timeline timeline(std::string_view session) const override {
        const std::scoped_lock lock(mutex_);
        require(session);
        const Session& found = sessions_.find(session)->second;
        Timeline result;
        result.dropped_events = found.dropped_calls;
        for (const Call& call : found.calls)
            result.events.push_back({*call.name, call.start_ns, call.duration_ns, call.thread});
        std::ranges::stable_sort(result.events, {}, &TimelineEvent::start_ns);
        return result;
    }

    void forget(std::string_view session) override {
        const std::scoped_lock lock(mutex_);
        require(session);
        const auto found = sessions_.find(session);
        if (found->second.is_running) --running_;
        sessions_.erase(found);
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
                profile.kind = measured.kind;
                profile.description = measured.description;
            }
            profile.calls += std::max<std::uint64_t>(measured.calls, 1);
            profile.total_ms += measured.total_ms;
            profile.memory_bytes = std::max(profile.memory_bytes, measured.memory_bytes);
            add_to(profile.energy_joules, measured.energy_joules);
            add_to(profile.flops, measured.flops);
            add_to(profile.moved_bytes, measured.moved_bytes);
            average(profile.utilization, utilization_ms, measured.utilization, measured.total_ms);
            average(profile.power_watts, power_ms, measured.power_watts, measured.total_ms);
            for (const auto& [metric, value] : measured.vendor_metrics)
                profile.vendor_metrics[metric] += value;
        }
    };

    struct Call {
        const std::string* name;  ///< A key of its session's operations.
        std::int64_t start_ns;
        std::int64_t duration_ns;
        std::int64_t thread;
    };

    struct Session {
        bool is_running = false;
        std::map<std::string, Totals> operations;
        std::vector<Call> calls;
        std::uint64_t dropped_calls = 0;

        void add(const OperationProfile& measured, std::optional<Clock::time_point> began) {
            const bool has_room = operations.size() < most_names || operations.contains(measured.name);
            auto& [name, totals] =
                *(has_room ? operations.try_emplace(measured.name) : operations.try_emplace("(others)"))
                     .first;
            totals.add(measured);
            if (!has_room) {
                totals.profile.name = name;
                totals.profile.nodes.clear();
                totals.profile.description.clear();
            }
            if (!began) return;
            thread_local const std::int64_t thread = syscall(SYS_gettid);
            const Call call{&name, std::chrono::nanoseconds(began->time_since_epoch()).count(),
                            static_cast<std::int64_t>(measured.total_ms * 1e6), thread};
            if (calls.size() < most_events) return calls.push_back(call);
            calls[(most_events / 2) + (dropped_calls++ % (most_events / 2))] = call;
        }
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
