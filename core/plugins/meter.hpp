#pragma once

#include <chrono>

#include <backplane/records.hpp>

namespace backplane::core {

/// Completes the successive readings of one device's sensors.
class Meter {
public:
    using Clock = std::chrono::steady_clock;

    /// Counters move in steps, so a rate over less than this would be noise.
    static constexpr std::chrono::milliseconds shortest_interval{50};

    /// Counters then start at 0, rates follow from them, and each absent figure has a reason.
    Telemetry complete(Telemetry reading, Clock::time_point now);
    /// The next reading's counters start elsewhere.
    void change_source() { energy_.latest = busy_.latest = std::nullopt; }

private:
    struct Counter {
        std::optional<double> latest;
        double total = 0;
        std::optional<double> rate;
        double total_at_mark = 0;
        Clock::time_point mark;

        void advance(std::optional<double>& count, std::optional<double>& given_rate, Clock::time_point now);
    };

    Counter energy_;
    Counter busy_;
};

/// A reading without figures.
Telemetry no_telemetry(const std::string& reason);

}  // namespace backplane::core
