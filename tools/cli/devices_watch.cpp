#include <set>

#include <fmt/format.h>

#include "commands.hpp"
#include "interruption.hpp"
#include "json.hpp"
#include "sensor_text.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

/// Rates come from two readings, so one that is not shown goes this long before the first.
constexpr double lead_seconds = 0.2;

struct Reading {
    HardwareDevice device;
    Telemetry sensors;
};

struct Round {
    double seconds = 0;
    std::vector<Reading> devices;
};

void describe_fields(RecordOf<Reading> auto& reading, auto& field) {
    field("id", reading.device.id);
    field("name", reading.device.name);
    field("vendor", reading.device.vendor);
    field("realization", reading.device.realization);
    field("status", reading.device.status);
    describe_fields(reading.sensors, field);
}

void describe_fields(RecordOf<Round> auto& round, auto& field) {
    field("seconds", round.seconds);
    field("devices", round.devices);
}

std::string memory_text(const Telemetry& sensors) {
    if (!sensors.used_memory_bytes) return unknown;
    return bytes_text(*sensors.used_memory_bytes) +
           (sensors.total_memory_bytes ? " of " + bytes_text(*sensors.total_memory_bytes) : "");
}

/// A row for each device in each round, as vmstat has it. A reason is given when it first holds.
class RoundPrinter {
public:
    explicit RoundPrinter(const Round& round) {
        std::vector<Row> rows;
        for (const auto& [device, sensors] : round.devices) {
            id_width_ = std::max(id_width_, device.id.size());
            rows.push_back({device.id, name_text(device.name, device.realization), status_text(device)});
        }
        print_table(rows);
    }

    void print(const Round& round) {
        bool needs_heading = !std::exchange(has_begun_, true);
        for (const auto& [device, sensors] : round.devices) {
            for (const std::string& reason : reasons_text(sensors.unknown)) {
                const auto [line, is_new] = told_.insert(concatenate(device.id, ": unknown ", reason));
                if (is_new) print_line(*line);
                needs_heading = needs_heading || is_new;
            }
        }
        if (needs_heading) {
            print_line();
            print_row({"SECONDS", "DEVICE", "UTILISATION", "POWER", "ENERGY", "TEMPERATURE", "MEMORY"});
        }
        for (const auto& [device, sensors] : round.devices) {
            print_row({fmt::format("{:.1f}", round.seconds), device.id, percent_text(sensors.utilization),
                       figure_text(sensors.power_watts, "W"), figure_text(sensors.energy_joules, "J"),
                       figure_text(sensors.temperature_celsius, "°C"), memory_text(sensors)});
        }
    }

private:
    void print_row(const std::array<std::string, 7>& cells) const {
        print_line(fmt::format("{:>7}  {:{}}  {:>11}  {:>9}  {:>9}  {:>11}  {}", cells[0], cells[1],
                               id_width_, cells[2], cells[3], cells[4], cells[5], cells[6]));
    }

    std::size_t id_width_ = std::string_view("DEVICE").size();
    bool has_begun_ = false;
    std::set<std::string> told_;
};

/// False if Ctrl-C came first.
bool wait_until(const Stopwatch& clock, double seconds) {
    constexpr double longest_nap_ms = 100;
    while (!InterruptionRequest::is_made()) {
        const double left_ms = (seconds * 1000) - clock.milliseconds();
        if (left_ms <= 0) return true;
        std::this_thread::sleep_for(
            std::chrono::duration<double, std::milli>(std::min(left_ms, longest_nap_ms)));
    }
    return false;
}

}  // namespace

bool watch_devices(const SharedArguments& shared, const DevicesArguments& arguments) {
    const SharedArguments isolated = with_isolation(shared, Isolation::discovery);
    const Session session(isolated);
    session.require(arguments.required);
    Round round;
    for (HardwareDevice& device : devices_named(session.runtime(), arguments.only))
        round.devices.push_back({std::move(device)});
    const auto read = [&] {
        for (auto& [device, sensors] : round.devices) sensors = session.runtime().telemetry(device.id);
    };
    std::optional<RoundPrinter> printer;
    if (!shared.json) printer.emplace(round);

    read();
    const Stopwatch clock;
    const InterruptionRequest request;
    double due = lead_seconds;
    for (std::size_t done = 0; done != arguments.count && wait_until(clock, due); ++done) {
        round.seconds = clock.milliseconds() / 1000;
        // Rounds that were missed, as while the process was stopped, are not made up for.
        due = (round.seconds - due < arguments.interval_seconds ? due : round.seconds) +
              arguments.interval_seconds;
        read();
        if (InterruptionRequest::is_made()) break;
        if (printer) {
            printer->print(round);
        } else {
            print_json(round, JsonLayout::one_line);
        }
        if (std::fflush(stdout) != 0) break;
    }
    return true;
}

}  // namespace backplane::cli
