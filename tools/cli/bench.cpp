#include <fstream>
#include <future>

#include <fmt/format.h>

#include "cases.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

namespace fs = std::filesystem;

constexpr double warm_up_share = 0.1;
constexpr std::size_t least_runs = 3;
/// Keeps the list of times from showing in the peak memory of a tiny model.
constexpr std::size_t most_runs = 100'000;
constexpr std::size_t most_profiled_runs = 20;
constexpr std::size_t steps_shown = 15;

struct DeviceProfile {
    std::string device;
    std::optional<ProfileSummary> summary;  ///< Absent if the device has no profiler.
};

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
    std::optional<std::size_t> profiled_runs;
    std::optional<std::vector<DeviceProfile>> profiles;
};

void describe_fields(RecordOf<DeviceProfile> auto& profile, auto& field) {
    field("device", profile.device);
    field("summary", profile.summary);
}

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
    field("profiled_runs", report.profiled_runs);
    field("profiles", report.profiles);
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

struct Timings {
    std::vector<double> times;
    double runs_per_second;
};

/// Runs a model again and again on the same inputs.
struct Caller {
    Context context;
    std::vector<NamedValue> first_state;

    Caller(const CompiledModel& compiled, const std::vector<Port>& ports,
           const std::vector<NamedValue>& inputs)
        : context(compiled) {
        bind_inputs(context, inputs);
        std::ranges::copy_if(inputs, std::back_inserter(first_state), [&](const NamedValue& input) {
            return std::ranges::find(ports, input.name, &Port::name)->carried;
        });
    }

    /// After a run. Tensors then stay on the device, as they do for a caller who computes there too.
    void move_to(const Device& device, const Signature& signature, const std::vector<NamedValue>& inputs) {
        std::vector<NamedValue> outputs;
        for (const Port& port : signature.outputs) {
            const PortValue value = context.output_value(port.name);
            if (!port.carried && value.kind() == PortValue::Kind::tensor)
                outputs.push_back({port.name, PortValue::tensor(value.tensors().front().to(device))});
        }
        for (const auto& [name, value] : outputs) context.bind_output(name, value.tensors().front());
        for (const auto& [name, value] : inputs) {
            if (value.kind() == PortValue::Kind::tensor)
                context.bind_input(name, value.tensors().front().to(device));
        }
        run();
    }

    /// Returns the milliseconds that it took, without setting the state back.
    double run() {
        bind_inputs(context, first_state);
        const Stopwatch running;
        context.run();
        return running.milliseconds();
    }
};

/// `progress` may be null.
Timings time_runs(Caller& caller, const BenchArguments& arguments, Progress* progress) {
    const double budget_ms = arguments.seconds * 1000;
    if (!arguments.runs) {
        for (const Stopwatch warming; warming.milliseconds() < budget_ms * warm_up_share;) caller.run();
    }
    std::vector<double> times;
    const Stopwatch timing;
    const auto share_done = [&] {
        const auto share_of = [&](std::size_t runs) {
            return static_cast<double>(times.size()) / static_cast<double>(runs);
        };
        if (arguments.runs) return share_of(*arguments.runs);
        const double spent = budget_ms > 0 ? timing.milliseconds() / budget_ms : 1;
        return std::clamp(spent, share_of(most_runs), share_of(least_runs));
    };
    while (share_done() < 1) {
        if (progress != nullptr) progress->show("timing", share_done());
        times.push_back(caller.run());
    }
    const double rate = static_cast<double>(times.size()) * 1000 / timing.milliseconds();
    return {std::move(times), rate};
}

/// The first caller runs on this thread, and the others on their own, each with a context.
void time_callers(Caller& first, std::span<Caller> others, const BenchArguments& arguments,
                  Progress& progress, BenchReport& report) {
    std::vector<std::future<Timings>> running;
    for (Caller& other : others)
        running.push_back(
            std::async(std::launch::async, time_runs, std::ref(other), std::cref(arguments), nullptr));
    auto [times, rate] = time_runs(first, arguments, &progress);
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

/// Runs of its own, so that the profilers do not slow the timed ones.
void profile_runs(const Runtime& runtime, Caller& caller, BenchReport& report) {
    const std::string session = "bench";
    std::vector<DeviceProfile>& profiles = report.profiles.emplace();
    for (const std::string& id : report.devices) {
        profiles.push_back({id, {}});
        try {
            runtime.open(id).start_profile(session);
            profiles.back().summary.emplace();
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported) throw;
        }
    }
    report.profiled_runs = std::min(report.runs, most_profiled_runs);
    for (std::size_t i = 0; i < *report.profiled_runs; ++i) caller.run();
    for (DeviceProfile& profile : profiles) {
        if (!profile.summary) continue;
        const Device device = runtime.open(profile.device);
        device.stop_profile(session);
        profile.summary = device.profile(session);
    }
}

void print_profile(const DeviceProfile& profile, std::size_t runs) {
    print_line();
    if (!profile.summary) {
        print_line(profile.device + " has no profiler");
        return;
    }
    const std::vector<OperationProfile>& steps = profile.summary->operations;
    double total_ms = 0;
    for (const OperationProfile& step : steps) total_ms += step.total_ms;
    std::vector<Row> rows = {{"TIME PER RUN", "SHARE", "STEP", "NODES"}};
    for (const OperationProfile& step : std::span(steps).first(std::min(steps.size(), steps_shown))) {
        rows.push_back({time_text(step.total_ms / static_cast<double>(runs)),
                        total_ms > 0 ? fmt::format("{:4.1f}%", 100 * step.total_ms / total_ms) : "",
                        step.name, abridged(step.nodes)});
    }
    print_line(fmt::format("The most expensive of {} on {}:", counted(steps.size(), "step"), profile.device));
    print_table(rows, "  ");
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
    if (!report.profiles) return;
    for (const DeviceProfile& profile : *report.profiles) print_profile(profile, *report.profiled_runs);
}

/// Moves an input from `inputs` into the model.
Model with_constant(const Model& model, const std::string& name, std::vector<NamedValue>& inputs) {
    const auto input = std::ranges::find(inputs, name, &NamedValue::name);
    if (input == inputs.end() || input->value.kind() != PortValue::Kind::tensor)
        fail(ErrorCode::not_found, "--constant names '", name, "', which is no input tensor of the model");
    Model fixed = model.fixing(name, input->value.tensors().front());
    inputs.erase(input);
    return fixed;
}

}  // namespace

bool bench(const SharedArguments& shared, const BenchArguments& arguments) {
    const Subject subject = find_subject(arguments.subject, arguments.random);
    const fs::path* data_set = subject.data_sets.empty() ? nullptr : &subject.data_sets.front();
    BenchReport report;

    // The first result's time includes starting the devices, but not preparing the inputs.
    const Stopwatch opening;
    Session session(shared);
    std::optional<Model> model = session.load(subject.model);
    const Signature signature = model->signature();
    report.first_ms = opening.milliseconds();
    std::vector<NamedValue> inputs = data_set ? read_data_set(*data_set, "input", signature.inputs)
                                              : random_inputs(signature.inputs, arguments.random);
    const Stopwatch starting;
    for (const std::string& name : arguments.constants) model = with_constant(*model, name, inputs);
    const CompiledModel compiled = session.compile(*model);
    model.reset();  // It holds folded weights, which a server would not keep.
    Caller caller(compiled, signature.inputs, inputs);
    Context& context = caller.context;
    session.progress().show("warming up");
    if (!data_set) warm_up_on_random_inputs(context, signature.inputs, arguments.random, session);
    context.run();
    report.first_ms += starting.milliseconds();

    std::vector<Caller> others;
    while (others.size() + 1 < arguments.callers) {
        Caller& other = others.emplace_back(compiled, signature.inputs, inputs);
        if (!data_set) warm_up_on_random_inputs(other.context, signature.inputs, arguments.random, session);
        other.run();
    }
    if (const std::vector<std::string> devices = devices_of(compiled);
        arguments.resident && !devices.empty()) {
        const Device device = session.runtime().open(devices.front());
        caller.move_to(device, signature, inputs);
        for (Caller& other : others) other.move_to(device, signature, inputs);
    }
    time_callers(caller, others, arguments, session.progress(), report);
    report.rss_mb = peak_resident_mb();
    report.devices = devices_of(compiled);
    report.per_run = count_one_run(session.runtime(), report.devices, caller);
    const ModelStats statistics = compiled.statistics();
    report.compile = static_cast<const CompilerStats&>(statistics);
    report.threads = session.runtime().threads();
    if (data_set && fs::exists(*data_set / "output_0.pb")) {
        measure_error(context, read_data_set(*data_set, "output", signature.outputs), report);
    }
    if (arguments.verbose) {
        session.progress().show("profiling");
        profile_runs(session.runtime(), caller, report);
    }
    session.progress().hide();

    if (shared.json) {
        print_json(report);
    } else {
        print_report(report,
                     data_set ? data_set->string() : random_inputs_text(signature.inputs, arguments.random));
    }
    return !report.mismatch;
}

}  // namespace backplane::cli
