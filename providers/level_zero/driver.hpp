#pragma once

#include "gpu_runtime/vendor.hpp"
#include "level_zero/sysman.hpp"

namespace backplane::level_zero {

/// Level Zero behind the table of functions that `gpu_runtime` calls. A stream is an immediate command list,
/// and an event is one of a pool's. It has no graphs, memory pools or copies between devices.
class LevelZeroDriver final : public gpu_runtime::Driver {
public:
    LevelZeroDriver();

    /// Each device has its own, which `add_details` gives.
    [[nodiscard]] std::string version() const override { return {}; }
    [[nodiscard]] std::string text_of(gpu_runtime::Result result) const override;
    [[nodiscard]] gpu_runtime::DeviceFacts facts_of(int device) const override;
    [[nodiscard]] bool runs_on(const std::string& compiled_for, const std::string& device) const override;
    [[nodiscard]] gpu_runtime::Entrance open(int device) const override;
    void add_details(HardwareDevice& device) const override;
    [[nodiscard]] Telemetry telemetry(const HardwareDevice& device) const override;

private:
    mutable std::map<std::uint32_t, Sysman> watched_;
};

}  // namespace backplane::level_zero
