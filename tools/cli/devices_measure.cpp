#include "commands.hpp"
#include "json.hpp"
#include "sensor_text.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

struct Measurement {
    std::string device;
    std::optional<Roof> roof;
    std::optional<std::string> problem;
};

struct MeasureReport {
    Inventory inventory;
    std::vector<Measurement> measurements;
    std::optional<std::string> automatic;
};

void describe_fields(RecordOf<Measurement> auto& measurement, auto& field) {
    field("device", measurement.device);
    field("roof", measurement.roof);
    field("problem", measurement.problem);
}

void describe_fields(RecordOf<MeasureReport> auto& report, auto& field) {
    describe_fields(report.inventory, field);
    field("measurements", report.measurements);
    field("auto", report.automatic);
}

Measurement measure(Session& session, const std::string& device) {
    Measurement measurement{device};
    try {
        session.watch([&](const Monitor& monitor) {
            measurement.roof = measure_roof(session.runtime(), device, true, monitor);
        });
    } catch (const Error& error) {
        measurement.problem = error.what();
    }
    return measurement;
}

std::optional<std::string> first_choice(const Runtime& runtime) try {
    return runtime.resolve("auto").id;
} catch (const Error&) {
    return std::nullopt;
}

void print_report(const MeasureReport& report) {
    std::vector<Row> rows = {{"DEVICE", "NAME", "ROOF"}};
    for (const auto& [id, roof, problem] : report.measurements) {
        const HardwareDevice& device = *std::ranges::find(report.inventory.devices, id, &HardwareDevice::id);
        rows.push_back({id, name_text(device.name, device.realization),
                        roof ? roof_text(*roof) : concatenate(unknown, ": ", problem.value_or(""))});
    }
    print_table(rows);
    if (!report.automatic) return;
    print_line();
    print_line("auto begins with " + *report.automatic);
}

}  // namespace

bool measure_devices(const SharedArguments& shared, const DevicesArguments& arguments) {
    const SharedArguments isolated = with_isolation(shared, Isolation::discovery);
    Session session(isolated);
    session.require(arguments.required);
    MeasureReport report;
    for (const HardwareDevice& device : devices_named(session.runtime(), arguments.only))
        report.measurements.push_back(measure(session, device.id));
    session.progress().hide();
    report.inventory = session.runtime().inventory();
    report.automatic = first_choice(session.runtime());
    if (shared.json) {
        print_json(report);
    } else {
        print_report(report);
    }
    const auto has_roof = [](const Measurement& measurement) { return measurement.roof.has_value(); };
    return arguments.only.empty() ? std::ranges::any_of(report.measurements, has_roof)
                                  : std::ranges::all_of(report.measurements, has_roof);
}

}  // namespace backplane::cli
