#pragma once

#include <backplane/sdk/discovery.hpp>

#include "gpu_runtime/vendor.hpp"

namespace backplane::gpu_runtime {

class GpuDiscovery : public HardwareDiscovery {
public:
    explicit GpuDiscovery(Vendor vendor) : vendor_(std::move(vendor)) {}

    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override;
    Telemetry telemetry(std::uint32_t index) override;
    std::vector<Lookup> diagnose() override;

private:
    const std::shared_ptr<const Compiler>& compiler();
    std::uint32_t count_devices();
    bool has_other_kinds_of_device();
    HardwareCapability capability_for(const std::string& architecture);
    HardwareDevice describe_device(std::uint32_t index);

    Vendor vendor_;
    std::shared_ptr<const Driver> driver_;
    std::shared_ptr<const Compiler> compiler_;
    std::map<std::uint32_t, HardwareDevice> watched_;
};

}  // namespace backplane::gpu_runtime
