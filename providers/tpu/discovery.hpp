#pragma once

#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/host.hpp>

#include "tpu/client.hpp"

namespace backplane::tpu {

class TpuDiscovery final : public HardwareDiscovery {
public:
    explicit TpuDiscovery(Host host) : host_(host) {}

    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override;
    Telemetry telemetry(std::uint32_t index) override;
    std::vector<Lookup> diagnose() override;

private:
    Host host_;
    std::shared_ptr<Client> client_;
};

}  // namespace backplane::tpu
