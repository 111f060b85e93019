#pragma once

#include <backplane/sdk/discovery.hpp>

#include "vulkan/driver.hpp"

namespace backplane::vulkan {

class VulkanDiscovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    Telemetry telemetry(std::uint32_t index) override;
    std::vector<Lookup> diagnose() override;

private:
    std::vector<VkPhysicalDevice> list_devices();

    std::shared_ptr<const Driver> driver_;
    std::map<std::uint32_t, std::string> pci_addresses_;
};

}  // namespace backplane::vulkan
