#include "tpu/discovery.hpp"

#include "common/sensing.hpp"
#include "tpu/description.hpp"
#include "tpu/library.hpp"
#include "tpu/provider.hpp"

namespace backplane::tpu {

std::vector<HardwareDevice> TpuDiscovery::discover_devices() {
    // The lost one must let go of the TPU first.
    if (client_ && client_->is_lost()) client_.reset();
    if (!client_) client_ = Client::open(open_library(false));
    std::vector<HardwareDevice> devices(client_->devices().size());
    for (std::uint32_t index = 0; index < devices.size(); ++index)
        devices[index] = describe_device(*client_, index);
    return devices;
}

std::unique_ptr<CustomHardwareProvider> TpuDiscovery::create_provider(std::uint32_t index) {
    const HardwareDevice device = device_details(index);
    return std::make_unique<TpuProvider>(host_, client_, device);
}

std::unique_ptr<CustomHardwareProvider> TpuDiscovery::create_compiler(std::string_view architecture) {
    return std::make_unique<TpuCompiler>(host_, std::string(architecture));
}

Telemetry TpuDiscovery::telemetry(std::uint32_t index) {
    if (!client_ || index >= client_->devices().size()) std::ignore = device_details(index);
    if (client_->is_lost()) return no_sensors("the device was lost");
    Telemetry reading = no_sensors("the PJRT library does not report it");
    const MemoryInfo memory = client_->memory_of(client_->devices()[index]);
    reading.used_memory_bytes = memory.allocated_bytes;
    reading.total_memory_bytes = memory.total_bytes;
    return reading;
}

std::vector<Lookup> TpuDiscovery::diagnose() {
    return {look_for_library()};
}

}  // namespace backplane::tpu
