#pragma once

#include <sched.h>

#include "common/sensing.hpp"

namespace backplane::cpu {

/// Energy from RAPL, the temperature from hwmon, and load and memory from /proc. One thread at a time uses
/// it.
class Sensors {
public:
    Sensors();

    /// The load is that of the processors that this process may use. The rest is the whole machine's.
    Telemetry read();

private:
    double joules();
    [[nodiscard]] double busy_seconds() const;

    cpu_set_t usable_{};
    std::map<std::string, WrappingCounter> packages_;
};

}  // namespace backplane::cpu
