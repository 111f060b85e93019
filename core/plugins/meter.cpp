#include "plugins/meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace backplane::core {
namespace {

void explain_absent(Telemetry& reading, const std::string& reason) {
    const auto explain = [&](const char* figure, bool is_known) {
        if (is_known) {
            reading.unknown.erase(figure);
        } else {
            reading.unknown.try_emplace(figure, reason);
        }
    };
    explain("power", reading.power_watts.has_value());
    explain("energy", reading.energy_joules.has_value());
    explain("temperature", reading.temperature_celsius.has_value());
    explain("utilization", reading.utilization.has_value());
    explain("memory", reading.used_memory_bytes.has_value());
}

}  // namespace

void Meter::Counter::advance(std::optional<double>& count, std::optional<double>& given_rate,
                             Clock::time_point now) {
    if (!count) return;
    // One that has gone back was reset, as by a driver that was loaded again.
    if (!latest || *count < *latest) {
        total_at_mark = total;
        mark = now;
    } else {
        total += *count - *latest;
    }
    latest = std::exchange(*count, total);
    if (now - mark >= shortest_interval) {
        rate = (total - total_at_mark) / std::chrono::duration<double>(now - mark).count();
        total_at_mark = total;
        mark = now;
    }
    if (!given_rate) given_rate = rate;
}

Telemetry Meter::complete(Telemetry reading, Clock::time_point now) {
    for (std::optional<double>* figure :
         {&reading.power_watts, &reading.energy_joules, &reading.temperature_celsius, &reading.utilization,
          &reading.busy_seconds}) {
        if (*figure && !std::isfinite(**figure)) figure->reset();
    }
    energy_.advance(reading.energy_joules, reading.power_watts, now);
    busy_.advance(reading.busy_seconds, reading.utilization, now);
    if (reading.utilization) reading.utilization = std::clamp(*reading.utilization, 0.0, 1.0);
    if (reading.energy_joules) reading.unknown["power"] = "it takes a second reading";
    if (reading.busy_seconds) reading.unknown["utilization"] = "it takes a second reading";
    if (reading.power_watts) reading.unknown.try_emplace("energy", "only its power is reported");
    explain_absent(reading, "its plugin reads no such sensor");
    return reading;
}

Telemetry no_telemetry(const std::string& reason) {
    Telemetry reading;
    explain_absent(reading, reason);
    return reading;
}

}  // namespace backplane::core
