#include "runtime/device_choice.hpp"

#include "interpreter/reference.hpp"

namespace backplane::core {
namespace {

/// For devices that nobody asked for by name: one that cannot start is passed over.
std::shared_ptr<Device> try_open(Runtime& runtime, const HardwareDevice& device) {
    try {
        return runtime.open(device);
    } catch (const Error& error) {
        runtime.logger().warning("passing over ", device.id, ": ", error.what());
        return nullptr;
    }
}

}  // namespace

std::string Promises::objection_to(const Device& device) const {
    if (exact && !device.capability().exact) return "it does not promise exact results";
    return deterministic && !device.capability().deterministic ? "it does not promise deterministic results"
                                                               : "";
}

Devices open_wanted(Runtime& runtime, const std::string& names, std::uint64_t needed_bytes,
                    const Promises& promises) {
    Devices devices;
    if (names.empty() || names == "auto") {
        for (const HardwareDevice& device : runtime.registry().automatic_order(needed_bytes)) {
            auto opened = try_open(runtime, device);
            if (opened && promises.objection_to(*devices.emplace_back(std::move(opened))).empty())
                return devices;
        }
        for (const auto& [plugin, reason] : runtime.registry().unavailable()) {
            runtime.logger().warning(plugin, " is unavailable: ", reason);
        }
        return devices;
    }
    for (const HardwareDevice& device : runtime.registry().resolve(names, needed_bytes)) {
        devices.push_back(runtime.open(device));
    }
    return devices;
}

std::shared_ptr<Device> open_interpreter(Runtime& runtime) {
    try {
        return runtime.open(runtime.registry().find(reference_plugin_name));
    } catch (const Error& error) {
        runtime.logger().debug("the interpreter cannot serve as the last resort: ", error.what());
        return nullptr;
    }
}

Devices open_host_devices(Runtime& runtime) {
    Devices devices;
    for (const HardwareDevice& device : runtime.registry().automatic_order()) {
        if (device.type != DeviceType::cpu && !device.integrated) continue;
        if (auto opened = try_open(runtime, device); opened && opened->computes_on_host())
            devices.push_back(std::move(opened));
    }
    return devices;
}

}  // namespace backplane::core
