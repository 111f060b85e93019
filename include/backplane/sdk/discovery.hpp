#pragma once

#include <backplane/sdk/provider.hpp>

namespace backplane {

class OperatorLibrary;

/// The root of a plugin: finds its devices and opens them. The host calls it from one thread at a time.
class HardwareDiscovery {
public:
    virtual ~HardwareDiscovery() = default;

    /// With no driver or no device, throws `ErrorCode::unavailable` and says what to do about it.
    virtual std::vector<HardwareDevice> discover_devices() = 0;
    /// The provider is not initialised yet.
    virtual std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) = 0;

    virtual HardwareDevice device_details(std::uint32_t index) {
        for (HardwareDevice& device : discover_devices()) {
            if (device.index == index) return std::move(device);
        }
        fail(ErrorCode::not_found, "there is no device with index ", index);
    }

    virtual bool is_available(std::uint32_t index) {
        return device_details(index).status == DeviceStatus::available;
    }

    /// The plugin's custom operators and fusion rules; null if it has none. They serve without a device too.
    virtual OperatorLibrary* operators() { return nullptr; }
};

}  // namespace backplane
