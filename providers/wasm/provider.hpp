#pragma once

#include <backplane/sdk/discovery.hpp>

namespace backplane::wasm {

/// Gives one device if Wasmtime is there. Compiling for a target does not need it.
class WasmDiscovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override;
    std::vector<Lookup> diagnose() override;
};

}  // namespace backplane::wasm
