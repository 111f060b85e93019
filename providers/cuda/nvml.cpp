#include "cuda/nvml.hpp"

#include "common/sensing.hpp"

namespace backplane::cuda {
namespace {

template <typename Read, typename... Arguments>
std::string read_text(Read read, Arguments... arguments) {
    std::array<char, 96> text{};
    return read(arguments..., text.data(), static_cast<unsigned>(text.size() - 1)) == success ? text.data()
                                                                                              : "";
}

}  // namespace

WantedLibrary Nvml::wanted() {
    return {"NVML", "BACKPLANE_NVML", {"libnvidia-ml.so.1"}, "Install all of the NVIDIA driver", true};
}

Nvml::Nvml() {
    const SharedLibrary library(wanted());
#define BACKPLANE_FIND(name, theirs, parameters) library.find(name, #theirs);
    BACKPLANE_NVML_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
    library.find(text_of_, "nvmlErrorString");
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
    if (unsigned milliwatts = 0; power_limit(handle, &milliwatts) == success)
        device.capability.power.tdp_watts = milliwatts / 1e3;
}

void Nvml::check(Result result) const {
    if (result != success) fail(ErrorCode::unavailable, "NVML says: ", text_of_(result));
}

Telemetry Nvml::telemetry(const HardwareDevice& device) const {
    Handle handle = find(device);
    if (handle == nullptr) return no_sensors("NVML does not know the device");
    Telemetry reading;
    sense(reading, {"power"}, [&] {
        unsigned milliwatts = 0;
        check(power(handle, &milliwatts));
        reading.power_watts = milliwatts / 1e3;
    });
    sense(reading, {"energy"}, [&] {
        unsigned long long millijoules = 0;
        check(energy(handle, &millijoules));
        reading.energy_joules = static_cast<double>(millijoules) / 1e3;
    });
    sense(reading, {"temperature"}, [&] {
        unsigned celsius = 0;
        check(temperature(handle, sensor_on_the_die, &celsius));
        reading.temperature_celsius = celsius;
    });
    sense(reading, {"utilization"}, [&] {
        Utilization percent{};
        check(utilization(handle, &percent));
        reading.utilization = percent.gpu / 100.0;
    });
    sense(reading, {"memory"}, [&] {
        MemoryUse use{};
        check(memory(handle, &use));
        reading.used_memory_bytes = use.used;
        reading.total_memory_bytes = use.total;
    });
    return reading;
}

}  // namespace backplane::cuda
