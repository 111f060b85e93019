#include <fstream>
#include <future>

#include <fmt/format.h>

#include "caller.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "profile_report.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

constexpr std::size_t most_profiled_runs = 20;

/// What one run asks of a device.
struct DeviceWork {
    std::string device;
    std::optional<std::uint64_t> launches;  ///< Absent if its provider does not count them.
    std::uint64_t bytes_to_device = 0;
    std::uint64_t bytes_from_device = 0;

    [[nodiscard]] bool is_worth_telling() const {
        return launches || bytes_to_device > 0 || bytes_from_device > 0;
    }
};

struct BenchReport {
    std::vector<std::string> devices;
    std::size_t threads = 0;
    double first_ms = 0;
    double median_ms = 0;
    double least_ms = 0;
    double most_ms = 0;
    double p99_ms = 0;
    std::size_t runs = 0;
    double runs_per_second = 0;
    std::vector<DeviceWork> per_run;
    CompilerStats compile;
    std::optional<double> rss_mb;
    std::optional<double> error;
    std::optional<std::string> mismatch;  ///< Why the error is unbounded.
    std::optional<Profile> profile;
};

void describe_fields(RecordOf<DeviceWork> auto& work, auto& field) {
    field("device", work.device);
    field("launches", work.launches);
    field("bytes_to_device", work.bytes_to_device);
    field("bytes_from_device", work.bytes_from_device);
}

void describe_fields(RecordOf<BenchReport> auto& report, auto& field) {
    field("devices", report.devices);
    field("threads", report.threads);
    field("first_ms", report.first_ms);
    field("median_ms", report.median_ms);
    field("least_ms", report.least_ms);
    field("most_ms", report.most_ms);
    field("p99_ms", report.p99_ms);
    field("runs", report.runs);
    field("runs_per_second", report.runs_per_second);
    field("per_run", report.per_run);
    field("compile", report.compile);
    field("rss_mb", report.rss_mb);
    field("error", report.error);
    field("mismatch", report.mismatch);
    field("profile", report.profile);
}

/// getrusage would count the peak of the process that started this one as well.
std::optional<double> peak_resident_mb() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        double kibibytes = 0;
        if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024 / 1e6;
    }
    return std::nullopt;
}

/// The first caller runs on this thread, and the others on their own, each with a context.
void time_callers(Caller& first, std::span<Caller> others, const BenchArguments& arguments,
                  Progress& progress, BenchReport& report) {
    const auto time = [&](Caller& caller, Progress* shown) {
        caller.settle(arguments);
        return caller.time_runs(arguments, shown);
    };
    std::vector<std::future<Timings>> running;
    for (Caller& other : others)
        running.push_back(std::async(std::launch::async, time, std::ref(other), nullptr));
    auto [times, rate] = time(first, &progress);
    for (std::future<Timings>& caller : running) {
        const Timings more = caller.get();
        times.insert(times.end(), more.times.begin(), more.times.end());
        rate += more.runs_per_second;
    }
    std::ranges::sort(times);
    report.runs_per_second = rate;
    report.p99_ms = times[((times.size() * 99) - 1) / 100];
    report.runs = times.size();
    report.least_ms = times.front();
    report.most_ms = times.back();
    report.median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

std::vector<DeviceWork> work_so_far(const Runtime& runtime, const std::vector<std::string>& devices) {
    std::vector<DeviceWork> work;
    work.reserve(devices.size());
    for (const std::string& id : devices) {
        const ProviderStats stats = runtime.open(id).statistics();
        work.push_back({id, stats.launches, stats.bytes_to_device.value(), stats.bytes_from_device.value()});
    }
    return work;
}

/// A run of its own, so that setting the state back is not counted.
std::vector<DeviceWork> count_one_run(const Runtime& runtime, const std::vector<std::string>& devices,
                                      Caller& caller) {
    std::vector<DeviceWork> work = work_so_far(runtime, devices);
    if (std::ranges::none_of(work, &DeviceWork::is_worth_telling)) return work;
    bind_inputs(caller.context, caller.first_state);
    const std::vector<DeviceWork> before = work_so_far(runtime, devices);
    caller.context.run();
    work = work_so_far(runtime, devices);
    for (std::size_t index = 0; index < work.size(); ++index) {
        if (auto& launches = work[index].launches) *launches -= before[index].launches.value_or(0);
        work[index].bytes_to_device -= before[index].bytes_to_device;
        work[index].bytes_from_device -= before[index].bytes_from_device;
    }
    return work;
}

std::string work_text(const DeviceWork& work) {
    std::string copies = fmt::format("{} copied to {} and {} from it", bytes_text(work.bytes_to_device),
                                     work.device, bytes_text(work.bytes_from_device));
    if (!work.launches) return copies;
    return fmt::format("{} launch{}, {}", *work.launches, *work.launches == 1 ? "" : "es", copies);
}

void measure_error(const Context& context, const std::vector<NamedValue>& outputs, BenchReport& report) {
    for (const auto& [name, expected] : outputs) {
        const Comparison comparison = compare(context.output_value(name), expected, {0, 0});
        report.error = std::clamp(comparison.error, report.error.value_or(0), unbounded_error);
        if (std::isinf(comparison.error) && !report.mismatch) {
            report.mismatch = concatenate("output '", name, "' ", comparison.mismatch);
        }
    }
}

/// Runs of its own, so that profiling does not slow the timed ones.
Profile profile_runs(const Runtime& runtime, Caller& caller, std::size_t runs) {
    const std::string session = "bench";
    runtime.start_profile(session);
    for (std::size_t i = 0; i < runs; ++i) caller.run();
    runtime.stop_profile(session);
    return runtime.profile(session);
}

void print_report(const BenchReport& report, const std::string& inputs) {
    std::vector<Row> rows = {
        {"devices", report.devices.empty() ? "none" : joined(report.devices)},
        {"threads", fmt::to_string(report.threads)},
        {"inputs", inputs},
        {"first result",
         fmt::format("{} ({}, {} from the cache)", time_text(report.first_ms),
                     counted(report.compile.compilations, "compilation"), report.compile.cache_hits)},
        {"median",
         fmt::format("{} ({}, from {} to {})", time_text(report.median_ms), counted(report.runs, "run"),
                     time_text(report.least_ms), time_text(report.most_ms))},
        {"throughput", fmt::format("{:.1f} runs a second, 99% of them within {}", report.runs_per_second,
                                   time_text(report.p99_ms))},
        {"peak memory", report.rss_mb ? fmt::format("{:.0f} MB", *report.rss_mb) : "unknown"}};
    for (const DeviceWork& work : report.per_run) {
        if (work.is_worth_telling()) rows.push_back({"each run", work_text(work)});
    }
    if (report.error)
        rows.push_back({"error", report.mismatch.value_or(fmt::format("{:.1e}", *report.error))});
    print_table(rows);
    if (report.profile) print_operations(*report.profile, usual_top);
}

}  // namespace

bool bench(const SharedArguments& shared, const BenchArguments& arguments) {
    const Subject subject = find_subject(arguments.subject, arguments.random);
    BenchReport report;

    // The first result's time includes starting the devices, but not preparing the inputs.
    const Stopwatch opening;
    Session session(shared);
    Workload workload(session, subject, arguments);
    Caller caller = workload.make_caller();
    report.first_ms = opening.milliseconds() - workload.inputs_ms();

    std::vector<Caller> others;
    while (others.size() + 1 < arguments.callers) others.push_back(workload.make_caller());
    workload.place_tensors(caller);
    for (Caller& other : others) workload.place_tensors(other);
    time_callers(caller, others, arguments, session.progress(), report);
    report.rss_mb = peak_resident_mb();
    report.devices = devices_of(workload.compiled());
    report.per_run = count_one_run(session.runtime(), report.devices, caller);
    const ModelStats statistics = workload.compiled().statistics();
    report.compile = static_cast<const CompilerStats&>(statistics);
    report.threads = session.runtime().threads();
    measure_error(caller.context, workload.expected_outputs(), report);
    if (arguments.verbose) {
        session.progress().show("profiling");
        report.profile = profile_runs(session.runtime(), caller, std::min(report.runs, most_profiled_runs));
    }
    session.progress().hide();

    if (shared.json) {
        print_json(report);
    } else {
        print_report(report, workload.inputs_text());
    }
    return !report.mismatch;
}

}  // namespace backplane::cli
