#include "conform_runner.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <backplane/api/conformance.hpp>

#include "conform_worker.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using enum ConformanceResult;
using Checks = std::span<const ConformanceCheck>;

constexpr double default_hang_limit = 60;
/// With no check passed in between.
constexpr int most_hangs = 3;

/// The ids of the devices at `path`. Throws if there are none.
std::vector<std::string> devices_at(const Runtime& runtime, const std::string& path) {
    const Inventory inventory = probe_plugins(runtime, path);
    std::vector<std::string> ids;
    ids.reserve(inventory.devices.size());
    for (const HardwareDevice& device : inventory.devices) ids.push_back(device.id);
    std::string reasons;
    for (const auto& [plugin, reason] : inventory.unavailable) {
        reasons += concatenate(reasons.empty() ? "" : "; ", plugin, " is unavailable: ", reason);
    }
    if (ids.empty()) {
        fail(ErrorCode::unavailable,
             reasons.empty() ? "'" + path + "' holds no plugin. Give its manifest, or the folder that has it."
                             : reasons);
    }
    if (!reasons.empty()) print_message("warning", reasons);
    return ids;
}

/// Sends what is printed to standard error for as long as it lives.
class DivertedOutput {
public:
    DivertedOutput() { point_output_at(STDERR_FILENO); }
    ~DivertedOutput() { point_output_at(original_.get()); }

private:
    Descriptor original_{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
};

class Runner {
public:
    Runner(SharedArguments shared, const ConformArguments& arguments, Checks checks)
        : shared_(std::move(shared)), arguments_(arguments), checks_(checks) {
        RuntimeOptions& runtime = shared_.runtime;
        if (!arguments.plugin.empty())
            runtime.plugin_paths.insert(runtime.plugin_paths.begin(), arguments.plugin);
        runtime.isolation = runtime.isolation.value_or(Isolation::none);
        if (runtime.hang_limit_seconds > 0) hang_limit_ = runtime.hang_limit_seconds;
        // Under --isolate too, it is the worker's limit that finds a hang.
        if (!arguments.in_process)
            runtime.hang_limit_seconds = runtime.isolation == Isolation::none ? 0 : 2 * hang_limit_;
    }

    ConformReport run_here() {
        const DivertedOutput diverted;
        Session session(shared_);
        report_.device = find_device(session.runtime());
        for (const ConformanceCheck& check : checks_) {
            show(session.progress(), report_.results.size());
            const Stopwatch stopwatch;
            report_.results.push_back({check, run(session, check), stopwatch.milliseconds()});
        }
        return report_;
    }

    ConformReport run_in_workers() {
        Progress progress;
        report_.device = find_device_in_worker(progress);
        std::vector<CheckResult>& results = report_.results;
        while (results.size() < checks_.size() && hangs_ < most_hangs) {
            Batch batch = run_batch(progress, results.size(), checks_.size());
            const bool has_history = batch.results.size() > 1;
            std::ranges::move(batch.results, std::back_inserter(results));
            if (has_history && results.back().is(wrong) && !batch.has_hung) confirm_last(progress);
        }
        report_.not_run = checks_.size() - results.size();
        for (const ConformanceCheck& check : checks_.last(report_.not_run)) {
            results.push_back(
                {check, {skipped, concatenate("not run, after ", most_hangs, " hangs in a row")}});
        }
        return report_;
    }

private:
    struct Batch {
        std::vector<CheckResult> results;
        bool has_hung = false;
    };

    [[nodiscard]] CheckedDevice find_device(const Runtime& runtime) const {
        std::vector<std::string> ids;
        if (arguments_.device.empty()) ids = devices_at(runtime, arguments_.plugin);
        if (device_names(arguments_.device).size() > 1) {
            fail(ErrorCode::invalid_argument, "'", arguments_.device,
                 "' is a list. Check one device at a time.");
        }
        const HardwareDevice device =
            runtime.resolve(ids.empty() ? arguments_.device : ids.front().substr(0, ids.front().find(':')));
        std::erase(ids, device.id);
        return {device.id, device.name, device.realization, ids, device.capability.operations};
    }

    /// Also starts it, so that a device that cannot start is one error rather than one for each check.
    CheckedDevice find_device_in_worker(Progress& progress) const {
        progress.show("starting the device");
        Worker worker(progress, [&](const Worker::Send& send) {
            const Session session(shared_);
            const CheckedDevice device = find_device(session.runtime());
            std::ignore = session.runtime().open(device.id);
            send({device.id, device.name, std::to_string(static_cast<int>(device.realization))});
            send(device.others);
            send(device.listed_operations);
        });
        const auto receive = [&] {
            if (std::optional<Worker::Message> message = worker.receive(hang_limit_)) return *message;
            fail(ErrorCode::device_lost, "while finding and starting '", arguments_.device, arguments_.plugin,
                 "', the process ", worker.ending().description);
        };
        const Worker::Message found = receive();
        CheckedDevice device{found.at(0), found.at(1), static_cast<Realization>(std::stoi(found.at(2))),
                             receive(), receive()};
        worker.receive(hang_limit_);  // Lets it shut down. How that goes is for the checks to find.
        return device;
    }

    ConformanceOutcome run(Session& session, const ConformanceCheck& check) const {
        session.log_about(check.name);
        try {
            return run_conformance_check(session.runtime(), report_.device.id, check.name,
                                         shared_.compilation, arguments_.seed);
        } catch (const Error& error) {
            if (error.code() == ErrorCode::unsupported) throw;
            return {wrong, error.what()};  // The device was there before.
        }
    }

    /// Runs checks in one worker. It stops at the first that is wrong, which may have damaged the process.
    Batch run_batch(Progress& progress, std::size_t first, std::size_t end) {
        Worker worker(progress, [&](const Worker::Send& send) {
            Session session(shared_);
            for (const ConformanceCheck& check : checks_.subspan(first, end - first)) {
                const auto [result, message] = run(session, check);
                send({std::to_string(static_cast<int>(result)), message});
                if (result == wrong) break;
            }
        });
        std::vector<CheckResult> results;
        for (std::size_t next = first; next < end && (results.empty() || !results.back().is(wrong)); ++next) {
            show(progress, next);
            const Stopwatch stopwatch;
            const std::optional<Worker::Message> answer = worker.receive(hang_limit_);
            ConformanceOutcome outcome{wrong, "the process " + worker.ending().description};
            if (answer) outcome = {static_cast<ConformanceResult>(std::stoi(answer->at(0))), answer->at(1)};
            if (outcome.result == passed) hangs_ = 0;
            results.push_back({checks_[next], outcome, stopwatch.milliseconds()});
        }
        worker.receive(hang_limit_);
        const Worker::Ending& ending = worker.ending();
        if (!ending.is_clean && !results.back().is(wrong)) {
            results.back().outcome = {wrong,
                                      "while ending after this check, the process " + ending.description};
        }
        if (ending.is_hang) ++hangs_;
        return {results, ending.is_hang};
    }

    /// Runs the last check again as its replay command would.
    void confirm_last(Progress& progress) {
        const std::size_t end = report_.results.size();
        const CheckResult alone = run_batch(progress, end - 1, end).results.front();
        CheckResult& last = report_.results.back();
        if (alone.is(wrong)) {
            last = alone;
        } else {
            last.outcome.message += " (not when run alone: it depends on chance, or on the checks before it)";
        }
    }

    void show(Progress& progress, std::size_t index) const {
        progress.show(checks_[index].name, static_cast<double>(index) / static_cast<double>(checks_.size()));
    }

    SharedArguments shared_;
    const ConformArguments& arguments_;
    Checks checks_;
    double hang_limit_ = default_hang_limit;
    int hangs_ = 0;
    ConformReport report_;
};

}  // namespace

void point_output_at(int descriptor) {
    std::fflush(stdout);
    dup2(descriptor, STDOUT_FILENO);
}

ConformReport run_checks(const SharedArguments& shared, const ConformArguments& arguments, Checks checks) {
    Runner runner(shared, arguments, checks);
    return arguments.in_process ? runner.run_here() : runner.run_in_workers();
}

}  // namespace backplane::cli
