#pragma once

#include <chrono>

#include <backplane/api/profile_records.hpp>

// What a session keeps of its samples. None of it grows with the session's length.

namespace backplane::core {

using SampleTime = std::chrono::steady_clock::time_point;

/// A figure over time. When it is full, neighbours are merged into the higher of the two.
class Series {
public:
    static constexpr std::size_t most_points = 1024;

    struct Point {
        SampleTime time;
        double value;
    };

    void add(SampleTime time, double value);
    [[nodiscard]] const std::vector<Point>& points() const { return points_; }
    [[nodiscard]] std::optional<double> highest() const;

private:
    std::vector<Point> points_;
    std::uint64_t samples_per_point_ = 1;
    std::uint64_t samples_in_last_ = 0;
};

/// What is read off a device at one time.
struct DeviceSample {
    SampleTime time;
    MemoryInfo memory;
    std::optional<Telemetry> sensors;  ///< They are slower to read, so not every sample has them.
};

class DeviceHistory {
public:
    /// Threads may bring their samples out of order. Sensors that were read before the latest are ignored.
    void add(const DeviceSample& sample);
    /// What happens until the next sample does not count.
    void pause();
    /// Sets the figures that come from samples, or the reasons for their absence.
    void summarize(DeviceProfile& profile) const;

    Series memory_bytes;
    Series power_watts;
    Series temperature_celsius;
    Series utilization;

private:
    /// Of a rate over time.
    struct Integral {
        double sum = 0;
        double seconds = 0;

        /// The latest reading, which for a counter also bridges the samples that had none.
        std::optional<double> count = {};
        std::optional<double> rate = {};
        SampleTime time = {};

        void add(SampleTime now, std::optional<double> new_count, std::optional<double> new_rate);
        void pause() { count = rate = std::nullopt; }
    };

    std::optional<std::uint64_t> peak_ever_;
    std::optional<SampleTime> last_read_;
    double seconds_read_ = 0;
    std::map<std::string, std::string> unknown_;
    Integral energy_;
    Integral busy_;
};

}  // namespace backplane::core
