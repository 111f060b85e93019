#include "cuda/nvml.hpp"

#include "common/shared_library.hpp"

namespace backplane::cuda {
namespace {

template <typename Read, typename... Arguments>
std::string read_text(Read read, Arguments... arguments) {
    std::array<char, 96> text{};
    return read(arguments..., text.data(), static_cast<unsigned>(text.size() - 1)) == success ? text.data()
                                                                                              : "";
}

std::optional<double> read_watts(Result (*read)(Handle, unsigned*), Handle device) {
    unsigned milliwatts = 0;
    if (device == nullptr || read(device, &milliwatts) != success) return std::nullopt;
    return milliwatts / 1000.0;
}

}  // namespace

Nvml::Nvml() {
    const SharedLibrary library("BACKPLANE_NVML", {"libnvidia-ml.so.1"}, "Install all of the NVIDIA driver");
#define BACKPLANE_FIND(name, theirs, parameters) library.find(name, #theirs);
    BACKPLANE_NVML_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
    if (const Result result = initialize(); result != success)
        fail(ErrorCode::unavailable, "it did not start, with error ", result);
}

std::string Nvml::version() const {
    return read_text(own_version);
}

Handle Nvml::find(const HardwareDevice& device) const {
    const std::string uuid = (is_mig_instance(device) ? "MIG-" : "GPU-") + device.uuid;
    Handle found = nullptr;
    return find_device(uuid.c_str(), &found) == success ? found : nullptr;
}

void Nvml::add_details(HardwareDevice& device) const {
    if (const std::string release = read_text(driver_version); !release.empty())
        device.driver_version = concatenate(release, " (", device.driver_version, ')');
    Handle handle = find(device);
    if (handle == nullptr) return;
    device.firmware_version = read_text(firmware_version, handle);
    if (MemoryUse use{}; memory(handle, &use) == success) device.free_memory_bytes = use.free;
    device.capability.power.tdp_watts = read_watts(power_limit, handle);
}

std::optional<double> Nvml::power_of(const HardwareDevice& device) const {
    return read_watts(power, find(device));
}

}  // namespace backplane::cuda
