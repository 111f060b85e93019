#include "commands.hpp"
#include "json.hpp"
#include "misspelling.hpp"
#include "sensor_text.hpp"
#include "session.hpp"
#include "tensors.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using Reasons = decltype(Telemetry::unknown);

/// What came of running one addition on a device.
struct Trial {
    std::string device;
    std::string result;  ///< "passed", "refused", "failed" or "skipped".
    std::string message;
    Reasons unknown_sensors;
};

struct DoctorReport {
    Diagnosis diagnosis;
    std::vector<Trial> trials;
};

void describe_fields(RecordOf<Trial> auto& trial, auto& field) {
    field("device", trial.device);
    field("result", trial.result);
    field("message", trial.message);
    field("unknown_sensors", trial.unknown_sensors);
}

void describe_fields(RecordOf<DoctorReport> auto& report, auto& field) {
    describe_fields(report.diagnosis, field);
    field("trials", report.trials);
}

/// Returns what is wrong with the result.
std::string add_on(const Runtime& runtime, const std::string& device) {
    ModelBuilder builder(18);
    builder.input("a", DataType::f32, {4}).input("b", DataType::f32, {4});
    builder.node({"Add", {"a", "b"}, {"sum"}}).output("sum");
    Context context(CompiledModel(runtime, builder.build(), {.devices = device, .no_fallback = true}));
    context.bind_input("a", Tensor::of<float>({4}, {1, 2, 3, 4}));
    context.bind_input("b", Tensor::of<float>({4}, {8, 16, 32, 64}));
    context.run();
    return compare(context.output("sum"), Tensor::of<float>({4}, {9, 18, 35, 68}), {0, 0}).mismatch;
}

/// Leaves out the rates that a second reading would give.
Reasons unknown_sensors(const Telemetry& sensors) {
    Reasons reasons = sensors.unknown;
    if (sensors.energy_joules) reasons.erase("power");
    if (sensors.busy_seconds) reasons.erase("utilization");
    return reasons;
}

Trial try_out(const Runtime& runtime, const HardwareDevice& device) {
    Trial trial{device.id, "skipped", status_text(device)};
    if (device.status == DeviceStatus::error) trial.result = "failed";
    if (device.status != DeviceStatus::available) return trial;
    try {
        std::ignore = runtime.telemetry(device.id);  // Some figures take two readings.
        trial.message = add_on(runtime, device.id);
        trial.result = trial.message.empty() ? "passed" : "failed";
        trial.unknown_sensors = unknown_sensors(runtime.telemetry(device.id));
    } catch (const Error& error) {
        trial.result = error.code() == ErrorCode::unsupported ? "refused" : "failed";
        trial.message = error.what();
    }
    return trial;
}

void add_rows(const Lookup& lookup, std::vector<Row>& rows) {
    if (!lookup.found.empty() && lookup.problem.empty())
        return rows.push_back({"found", lookup.what + ": " + lookup.found});
    rows.push_back(
        {"failed", concatenate(lookup.what, lookup.optional ? " (optional): " : ": ", lookup.problem)});
    for (const std::string& place : lookup.places) rows.push_back({"", "looked for: " + place});
    if (!lookup.advice.empty()) rows.push_back({"", "to do: " + lookup.advice});
}

void add_rows(const HardwareDevice& device, const Trial& trial, std::vector<Row>& rows) {
    const std::string name = concatenate(device.id, ", ", name_text(device.name, device.realization), ": ");
    if (trial.result == "passed") {
        rows.push_back({"works", name + "it added two vectors"});
    } else {
        rows.push_back({trial.result, name + trial.message});
    }
    if (trial.result == "failed" && device.status == DeviceStatus::available)
        rows.push_back({"", "to do: Run 'backplane conform --device " + device.id + "'"});
    for (const std::string& reason : reasons_text(trial.unknown_sensors))
        rows.push_back({"", "unknown " + reason});
}

void print_report(const DoctorReport& report) {
    std::vector<Row> rows;
    for (const Lookup& lookup : report.diagnosis.lookups) {
        add_rows(lookup, rows);
        // The way to a plugin that is not listed below.
        if (lookup.problem.empty() && lookup.places.size() > 1) {
            for (const std::string& place : lookup.places) rows.push_back({"", "looked in: " + place});
        }
    }
    print_line("backplane " + version());
    print_table(rows, "  ");
    for (const PluginDiagnosis& plugin : report.diagnosis.plugins) {
        rows.clear();
        bool is_explained = plugin.problem.empty();
        for (const Lookup& lookup : plugin.lookups) {
            add_rows(lookup, rows);
            is_explained =
                is_explained || (!lookup.problem.empty() && plugin.problem.starts_with(lookup.problem));
        }
        if (!is_explained) rows.push_back({"failed", plugin.problem});
        for (const HardwareDevice& device : plugin.devices)
            add_rows(device, *std::ranges::find(report.trials, device.id, &Trial::device), rows);
        print_line();
        print_line(plugin.name + (plugin.problem.empty() ? "" : ": unavailable"));
        print_table(rows, "  ");
    }
}

void keep_named(std::vector<PluginDiagnosis>& plugins, const std::vector<std::string>& wanted) {
    std::vector<std::string> names(plugins.size());
    std::ranges::transform(plugins, names.begin(), &PluginDiagnosis::name);
    for (const std::string& name : wanted) {
        if (std::ranges::count(names, name) != 0) continue;
        fail(ErrorCode::not_found, "there is no plugin '", name, "'. ",
             with_suggestion("There are: " + joined(names), name, names));
    }
    std::erase_if(
        plugins, [&](const PluginDiagnosis& plugin) { return std::ranges::count(wanted, plugin.name) == 0; });
}

}  // namespace

bool doctor(const SharedArguments& shared, const DoctorArguments& arguments) {
    // A driver that crashes or hangs is a finding, and a cached kernel would hide a broken compiler.
    SharedArguments isolated = with_isolation(shared, Isolation::full);
    isolated.runtime.no_cache = true;
    Session session(isolated);
    session.progress().show("looking");
    DoctorReport report{session.runtime().diagnose()};
    if (!arguments.plugins.empty()) keep_named(report.diagnosis.plugins, arguments.plugins);

    const auto is_fine = [](const Lookup& lookup) { return lookup.optional || lookup.problem.empty(); };
    bool is_healthy = std::ranges::all_of(report.diagnosis.lookups, is_fine);
    for (const PluginDiagnosis& plugin : report.diagnosis.plugins) {
        bool runs = plugin.devices.empty() && plugin.problem.empty();
        for (const HardwareDevice& device : plugin.devices) {
            session.progress().show("trying " + device.id);
            const Trial& trial = report.trials.emplace_back(try_out(session.runtime(), device));
            is_healthy = is_healthy && trial.result != "failed";
            runs = runs || trial.result != "skipped";
        }
        is_healthy = is_healthy && (runs || arguments.plugins.empty());
    }
    session.progress().hide();
    if (shared.json) {
        print_json(report);
    } else {
        print_report(report);
    }
    return is_healthy;
}

}  // namespace backplane::cli
