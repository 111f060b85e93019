#pragma once

#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/host.hpp>

namespace backplane {

/// The discovery of a plugin with one device: `BACKPLANE_EXPORT_PLUGIN(SingleDevice<MyProvider>)`.
///
/// `static HardwareDevice Provider::describe()` gives the device, or throws `ErrorCode::unavailable`. A
/// provider is constructed, from a `Host` or from nothing, also just to read its capability, so it should
/// leave the device alone until `initialize`. If there is a `static OperatorLibrary& Provider::operators()`,
/// it gives the plugin's custom operators. So it is with `telemetry()` and `diagnose()`.
template <std::derived_from<CustomHardwareProvider> Provider>
class SingleDevice : public HardwareDiscovery {
public:
    explicit SingleDevice(Host host) : host_(host) {}

    std::vector<HardwareDevice> discover_devices() override {
        HardwareDevice device = Provider::describe();
        device.index = 0;
        device.capability = create_provider(0)->capability();
        return {std::move(device)};
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override {
        if (index != 0) fail(ErrorCode::not_found, "there is no device with index ", index);
        if constexpr (std::is_constructible_v<Provider, Host>) {
            return std::make_unique<Provider>(host_);
        } else {
            return std::make_unique<Provider>();
        }
    }

    Telemetry telemetry(std::uint32_t /*index*/) override {
        if constexpr (requires { Provider::telemetry(); }) {
            return Provider::telemetry();
        } else {
            return {};
        }
    }

    std::vector<Lookup> diagnose() override {
        if constexpr (requires { Provider::diagnose(); }) {
            return Provider::diagnose();
        } else {
            return {};
        }
    }

    OperatorLibrary* operators() override {
        if constexpr (requires { Provider::operators(); }) {
            return &Provider::operators();
        } else {
            return nullptr;
        }
    }

private:
    Host host_;
};

}  // namespace backplane
