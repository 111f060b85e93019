#include "cpu/sensors.hpp"

#include <charconv>
#include <fstream>
#include <sstream>

#include <unistd.h>

#include "common/sysfs.hpp"

namespace backplane::cpu {
namespace {

/// The first sensor of each of these is the package's.
double celsius() {
    const std::filesystem::path folder = in_sysfs("class/hwmon");
    std::optional<std::int64_t> hottest;
    for (const std::filesystem::path& monitor : entries_of(folder)) {
        const std::string name = line_in(monitor / "name");
        if (name == "coretemp" || name == "k10temp" || name == "zenpower" || name == "cpu_thermal")
            hottest = std::max(hottest, std::optional(number_in(monitor / "temp1_input")));
    }
    if (!hottest) fail(ErrorCode::unavailable, folder.string(), " has no sensor of the processor");
    return static_cast<double>(*hottest) / 1e3;
}

void read_memory(Telemetry& reading) {
    std::ifstream file("/proc/meminfo");
    std::uint64_t kibibytes = 0;
    for (std::string key, rest; file >> key >> kibibytes && std::getline(file, rest);) {
        if (key == "MemTotal:") reading.total_memory_bytes = kibibytes * 1024;
        if (key != "MemAvailable:" || reading.total_memory_bytes < kibibytes * 1024) continue;
        reading.used_memory_bytes = *reading.total_memory_bytes - (kibibytes * 1024);
        return;
    }
    fail(ErrorCode::unavailable, "/proc/meminfo does not tell it");
}

}  // namespace

Sensors::Sensors() {
    sched_getaffinity(0, sizeof(usable_), &usable_);
}

double Sensors::joules() {
    const std::filesystem::path folder = in_sysfs("class/powercap");
    std::optional<std::uint64_t> microjoules;
    for (const std::filesystem::path& zone : entries_of(folder)) {
        // AMD's have this name too. Other zones are parts of a package, or count it again.
        const std::string name = zone.filename();
        if (!name.starts_with("intel-rapl:") || !line_in(zone / "name").starts_with("package-")) continue;
        const std::int64_t now = number_in(zone / "energy_uj");
        microjoules =
            microjoules.value_or(0) + packages_[name].advance(now, number_in(zone / "max_energy_range_uj"));
    }
    if (!microjoules)
        fail(ErrorCode::unavailable, folder.string(), " has no RAPL counters, as in most virtual machines");
    return static_cast<double>(*microjoules) / 1e6;
}

double Sensors::busy_seconds() const {
    constexpr std::string_view prefix = "cpu";
    std::ifstream file("/proc/stat");
    double ticks = 0;
    double processors = 0;
    for (std::string line; std::getline(file, line) && line.starts_with(prefix);) {
        std::size_t number = 0;
        const auto [rest, failure] =
            std::from_chars(line.data() + prefix.size(), line.data() + line.size(), number);
        if (failure != std::errc() || !CPU_ISSET(number, &usable_)) continue;
        std::istringstream fields(rest);
        for (const bool is_busy : {true, true, true, false, false, true, true}) {  // Not idle or iowait.
            if (double field = 0; fields >> field && is_busy) ticks += field;
        }
        ++processors;
    }
    if (ticks == 0) fail(ErrorCode::unavailable, "/proc/stat does not tell it");
    return ticks / processors / static_cast<double>(sysconf(_SC_CLK_TCK));
}

Telemetry Sensors::read() {
    Telemetry reading;
    sense(reading, {"power", "energy"}, [&] { reading.energy_joules = joules(); });
    sense(reading, {"temperature"}, [&] { reading.temperature_celsius = celsius(); });
    sense(reading, {"utilization"}, [&] { reading.busy_seconds = busy_seconds(); });
    sense(reading, {"memory"}, [&] { read_memory(reading); });
    return reading;
}

}  // namespace backplane::cpu
