#include "profiler/history.hpp"

#include <algorithm>

namespace backplane::core {

void Series::add(SampleTime time, double value) {
    if (samples_in_last_ % samples_per_point_ != 0) {
        points_.back().value = std::max(points_.back().value, value);
        ++samples_in_last_;
        return;
    }
    if (points_.size() == most_points) {
        for (std::size_t i = 0; i < most_points / 2; ++i)
            points_[i] = {points_[2 * i].time, std::max(points_[2 * i].value, points_[(2 * i) + 1].value)};
        points_.resize(most_points / 2);
        samples_per_point_ *= 2;
    }
    points_.push_back({points_.empty() ? time : std::max(time, points_.back().time), value});
    samples_in_last_ = 1;
}

std::optional<double> Series::highest() const {
    if (points_.empty()) return std::nullopt;
    return std::ranges::max(points_, {}, &Point::value).value;
}

void DeviceHistory::Integral::add(SampleTime now, std::optional<double> new_count,
                                  std::optional<double> new_rate) {
    if (count && !new_count && !new_rate) return;
    const double interval = std::chrono::duration<double>(now - time).count();
    if (count && new_count) {
        sum += *new_count - *count;
        seconds += interval;
    } else if (rate && new_rate) {
        sum += interval * (*rate + *new_rate) / 2;
        seconds += interval;
    }
    count = new_count;
    rate = new_rate;
    time = now;
}

void DeviceHistory::add(const DeviceSample& sample) {
    // A peak between two samples shows in the provider's own, if it is the highest yet.
    const std::optional<std::uint64_t> peak = sample.memory.peak_allocated_bytes;
    if (peak_ever_ && peak > peak_ever_ && peak > sample.memory.allocated_bytes)
        memory_bytes.add(sample.time, static_cast<double>(*peak));
    peak_ever_ = peak;
    if (const auto bytes = sample.memory.allocated_bytes)
        memory_bytes.add(sample.time, static_cast<double>(*bytes));

    if (!sample.sensors || (last_read_ && sample.time < *last_read_)) return;
    const Telemetry& now = *sample.sensors;
    if (now.temperature_celsius) temperature_celsius.add(sample.time, *now.temperature_celsius);
    energy_.add(sample.time, now.energy_joules, now.power_watts);
    busy_.add(sample.time, now.busy_seconds, now.utilization);
    if (last_read_) {
        seconds_read_ += std::chrono::duration<double>(sample.time - *last_read_).count();
        if (now.power_watts) power_watts.add(sample.time, *now.power_watts);
        if (now.utilization) utilization.add(sample.time, *now.utilization);
    }
    unknown_ = now.unknown;
    if (now.power_watts || now.energy_joules)
        unknown_["power"] = unknown_["energy"] = "the session is too short";
    if (now.utilization || now.busy_seconds) unknown_["utilization"] = "the session is too short";
    last_read_ = sample.time;
}

void DeviceHistory::pause() {
    last_read_.reset();
    energy_.pause();
    busy_.pause();
    peak_ever_.reset();
}

void DeviceHistory::summarize(DeviceProfile& profile) const {
    constexpr double least_seconds = 0.05;  // Sensors move in steps.
    if (const auto bytes = memory_bytes.highest())
        profile.peak_memory_bytes = static_cast<std::uint64_t>(*bytes);
    profile.temperature_celsius = temperature_celsius.highest();
    if (energy_.seconds >= least_seconds) {
        profile.power_watts = energy_.sum / energy_.seconds;
        if (seconds_read_ - energy_.seconds < least_seconds) profile.energy_joules = energy_.sum;
    }
    if (busy_.seconds >= least_seconds) profile.utilization = std::clamp(busy_.sum / busy_.seconds, 0.0, 1.0);

    const auto explain = [&](const char* figure, bool is_known) {
        const auto reason = unknown_.find(figure);
        if (!is_known)
            profile.unknown[figure] = reason != unknown_.end() ? reason->second : "it was not read";
    };
    explain("power", profile.power_watts.has_value());
    explain("energy", profile.energy_joules.has_value());
    if (profile.power_watts && !profile.energy_joules)
        profile.unknown["energy"] = "its sensor could not be read for some of the time";
    explain("temperature", profile.temperature_celsius.has_value());
    explain("utilization", profile.utilization.has_value());
    if (!profile.peak_memory_bytes)
        profile.unknown["memory"] = "its provider does not count what it allocates";
}

}  // namespace backplane::core
