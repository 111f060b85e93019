#pragma once

#include "level_zero/loader.hpp"

namespace backplane::level_zero {

/// One device as Level Zero's management interface shows it.
class Sysman {
public:
    /// If Sysman does not know the device, every reading is absent for that reason.
    explicit Sysman(const PhysicalDevice& device);

    /// Empty if it is not known.
    [[nodiscard]] std::string firmware_version() const;
    /// Any thread may call it.
    [[nodiscard]] MemoryInfo memory() const;
    /// One thread at a time calls it.
    Telemetry read();

private:
    [[nodiscard]] MemoryInfo read_memory() const;
    double utilization();

    ze::Handle handle_ = nullptr;
    std::string problem_;
    std::optional<ze::Counter> activity_;
    std::optional<double> utilization_;
};

}  // namespace backplane::level_zero
