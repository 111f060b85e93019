#pragma once

#include <backplane/error.hpp>
#include <backplane/records.hpp>

namespace backplane {

/// Calls `read`. If that fails, its message is why `figures` are unknown.
template <typename Read>
void sense(Telemetry& reading, std::initializer_list<const char*> figures, const Read& read) {
    try {
        read();
    } catch (const Error& error) {
        for (const char* figure : figures) reading.unknown[figure] = error.what();
    }
}

inline Telemetry no_sensors(const std::string& reason) {
    Telemetry reading;
    for (const char* figure : {"power", "energy", "temperature", "utilization", "memory"})
        reading.unknown[figure] = reason;
    return reading;
}

/// Follows a counter that starts again at 0. It misses whole rounds between two readings.
class WrappingCounter {
public:
    /// `largest` is its last value before 0. Returns how far it has moved since the first call.
    std::uint64_t advance(std::uint64_t now, std::uint64_t largest) {
        const std::uint64_t before = latest_.value_or(now);
        total_ += now >= before ? now - before : std::max(largest, before) - before + now + 1;
        latest_ = now;
        return total_;
    }

private:
    std::optional<std::uint64_t> latest_;
    std::uint64_t total_ = 0;
};

}  // namespace backplane
