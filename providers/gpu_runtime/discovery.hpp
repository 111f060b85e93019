#pragma once

#include "common/shared_library.hpp"
#include "gpu_runtime/provider.hpp"

namespace backplane::gpu_runtime {

class GpuDiscovery : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override;
    Telemetry telemetry(std::uint32_t index) override;
    std::vector<Lookup> diagnose() override;

private:
    // These fail with `ErrorCode::unavailable` if their library is missing.
    virtual std::unique_ptr<Driver> open_driver() = 0;
    virtual std::unique_ptr<Compiler> open_compiler() = 0;
    [[nodiscard]] virtual std::vector<WantedLibrary> libraries() const = 0;

    const std::shared_ptr<const Compiler>& compiler();
    std::uint32_t count_devices();
    bool has_other_kinds_of_device();
    HardwareCapability capability_for(const std::string& architecture);
    HardwareDevice describe(std::uint32_t index);

    std::shared_ptr<const Driver> driver_;
    std::shared_ptr<const Compiler> compiler_;
    std::map<std::uint32_t, HardwareDevice> watched_;
};

}  // namespace backplane::gpu_runtime
