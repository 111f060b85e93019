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

    /// A provider with the capability, the answers and the memory space of a device of that architecture,
    /// which this machine need not have. Nothing is allocated on it, and its kernels are described and
    /// serialised but never run. `discover_devices` is not called first.
    virtual std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view /*architecture*/) {
        fail(ErrorCode::unsupported, "it compiles only for its own devices, so leave out the architecture");
    }

    virtual HardwareDevice device_details(std::uint32_t index) {
        for (HardwareDevice& device : discover_devices()) {
            if (device.index == index) return std::move(device);
        }
        fail(ErrorCode::not_found, "there is no device with index ", index);
    }

    virtual bool is_available(std::uint32_t index) {
        return device_details(index).status == DeviceStatus::available;
    }

    /// Reads a device's sensors without opening it. The host calls it many times a second, also while the
    /// device works.
    virtual Telemetry telemetry(std::uint32_t /*index*/) { return {}; }
    /// Looks for all that the plugin needs, for `backplane doctor`.
    virtual std::vector<Lookup> diagnose() { return {}; }

    /// The plugin's custom operators and fusion rules; null if it has none. They serve without a device too.
    virtual OperatorLibrary* operators() { return nullptr; }
};

}  // namespace backplane
