#include <chrono>
#include <cmath>

#include "conformance/groups.hpp"
#include "conformance/workload.hpp"

namespace backplane::core::conformance {
namespace {

/// A profiler, and a kernel to give it something to measure.
class Bench {
public:
    explicit Bench(Rig& rig) : rig_(rig), profiler_(rig.provider().profiler()) {
        if (profiler_ == nullptr) skip("it has no profiler");
        work_ = proven_workloads(rig, 1);
        if (work_.empty()) skip(no_workload);
        kernel_ = rig.compile(work_.front().trial.graph);
        profiler_->reset();
    }

    [[nodiscard]] HardwareProfiler& profiler() const { return *profiler_; }

    void run() const {
        run_rightly(rig_, *kernel_, work_.front().trial.graph, work_.front().sample, rig_.services());
    }

    /// How much a session has seen: its calls or, if it lists no operations, its time.
    [[nodiscard]] double seen_by(std::string_view session) const {
        const ProfileSummary summary = profiler_->summary(session);
        expect(summary.session == session, "the summary of session '", session, "' names '", summary.session,
               '\'');
        expect(std::ranges::is_sorted(summary.operations, std::greater(), &OperationProfile::total_ms),
               "the most expensive operation does not come first");
        const auto expect_time = [](double ms) {
            expect(std::isfinite(ms) && ms >= 0, "it reports a time of ", ms, " ms");
        };
        expect_time(summary.total_ms);
        double calls = 0;
        for (const OperationProfile& operation : summary.operations) {
            expect_time(operation.total_ms);
            calls += static_cast<double>(operation.calls);
        }
        return summary.operations.empty() ? summary.total_ms : calls;
    }

private:
    const Rig& rig_;
    HardwareProfiler* profiler_;
    std::vector<Workload> work_;
    std::unique_ptr<CustomKernel> kernel_;
};

/// Leaves no session running, however the check ends.
Check profiler_check(std::string name, void (*check)(const Bench&, HardwareProfiler&)) {
    return plain_check(std::move(name), [check](Rig& rig) {
        const Bench bench(rig);
        const std::optional<Error> error = error_of([&] { check(bench, bench.profiler()); });
        bench.profiler().reset();
        if (error) throw Error(*error);
    });
}

void check_sessions(const Bench& bench, HardwareProfiler& profiler) {
    profiler.start("session");
    bench.run();
    profiler.stop("session");
    const double once = bench.seen_by("session");
    expect(once > 0, "a session recorded nothing of a run");
    bench.run();
    expect(bench.seen_by("session") == once, "a session that was stopped recorded a run");
    profiler.start("session");
    bench.run();
    profiler.stop("session");
    expect(bench.seen_by("session") > once,
           "a session that was started again did not add a run to its first");
}

void check_overlap(const Bench& bench, HardwareProfiler& profiler) {
    profiler.start("first");
    bench.run();
    profiler.start("second");
    bench.run();
    profiler.stop("second");
    profiler.start("third");
    profiler.stop("first");
    bench.run();
    profiler.stop("third");
    expect(bench.seen_by("second") > 0, "a session inside another recorded nothing");
    expect(bench.seen_by("first") > bench.seen_by("second"), "a session recorded no more than one inside it");
    expect(bench.seen_by("third") > 0, "a session recorded nothing once an older one had stopped");
}

void check_timeline(const Bench& bench, HardwareProfiler& profiler) {
    constexpr double slack_ms = 10;  // For lining up a device's clock with the host's.
    const auto now_ms = [] {
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch())
            .count();
    };
    const double began_ms = now_ms();
    profiler.start("session");
    bench.run();
    profiler.stop("session");
    const double ended_ms = now_ms();
    const Timeline timeline = profiler.timeline("session");
    if (timeline.events.empty()) skip("it gives no timeline");
    const ProfileSummary summary = profiler.summary("session");
    for (const TimelineEvent& event : timeline.events) {
        expect(std::ranges::count(summary.operations, event.name, &OperationProfile::name) == 1, "event '",
               event.name, "' does not name one operation of the summary");
        const double start_ms = static_cast<double>(event.start_ns) / 1e6;
        const double end_ms = start_ms + (static_cast<double>(event.duration_ns) / 1e6);
        expect(start_ms >= began_ms - slack_ms && start_ms <= end_ms && end_ms <= ended_ms + slack_ms,
               "by the host's clock, event '", event.name, "' is from ", start_ms - began_ms, " to ",
               end_ms - began_ms, " ms of a session of ", ended_ms - began_ms, " ms");
    }
}

void check_reset(const Bench& bench, HardwareProfiler& profiler) {
    profiler.start("stopped");
    profiler.start("running");
    bench.run();
    profiler.stop("stopped");
    profiler.reset();
    bench.run();
    for (const char* session : {"stopped", "running"}) {
        // A forgotten session is unknown, or empty.
        if (error_of([&] { std::ignore = profiler.summary(session); })) continue;
        const ProfileSummary summary = profiler.summary(session);
        expect(summary.operations.empty() && summary.total_ms == 0, "a ", session,
               " session outlasted a reset");
    }
}

}  // namespace

Checks profiler_checks() {
    return {
        profiler_check("profiler/sessions", check_sessions),
        profiler_check("profiler/overlap", check_overlap),
        profiler_check("profiler/timeline", check_timeline),
        profiler_check("profiler/reset", check_reset),
    };
}

}  // namespace backplane::core::conformance
