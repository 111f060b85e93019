#include "level_zero/sysman.hpp"

#include <utility>

#include <backplane/boundary.hpp>

#include "common/sensing.hpp"

namespace backplane::level_zero {
namespace {

/// Its handles are not those of the core interface, and only the UUID ties the two together.
ze::Handle find_device(const ze::Uuid& uuid) {
    const Loader& api = loader();
    if (api.start_sysman == nullptr)
        fail(ErrorCode::unavailable, "Level Zero's loader is too old for Sysman");
    check(api.start_sysman(0), "start Sysman");
    for (ze::Handle driver : enumerate("start Sysman", api.sysman_drivers)) {
        for (ze::Handle device : enumerate("start Sysman", api.sysman_devices, driver)) {
            ze::SysmanProperties properties{};
            if (api.sysman_properties(device, &properties) == ze::success && properties.core.uuid == uuid)
                return device;
        }
    }
    fail(ErrorCode::unavailable, "Sysman does not know the device");
}

[[noreturn]] void lack(const char* sensor) {
    fail(ErrorCode::unavailable, "Sysman shows this user no ", sensor);
}

/// The first domain of the whole device. Later ones are parts of it.
double joules(ze::Handle device) {
    constexpr std::string_view action = "read the energy";
    for (ze::Handle domain : enumerate(action, loader().power_domains, device)) {
        ze::PowerProperties properties{};
        check(loader().power_properties(domain, &properties), action);
        if (properties.is_of_a_subdevice != 0) continue;
        ze::Counter energy{};
        check(loader().energy(domain, &energy), action);
        return static_cast<double>(energy.value) / 1e6;
    }
    lack("energy counter");
}

/// That of the hottest sensor that can be read.
double celsius(ze::Handle device) {
    constexpr std::string_view action = "read the temperature";
    std::optional<double> hottest;
    ze::Result result = ze::success;
    for (ze::Handle sensor : enumerate(action, loader().thermometers, device)) {
        double degrees = 0;
        result = loader().temperature(sensor, &degrees);
        if (result == ze::success) hottest = std::max(hottest.value_or(degrees), degrees);
    }
    if (hottest) return *hottest;
    check(result, action);
    lack("thermometer");
}

ze::Counter activity_of(ze::Handle device) {
    constexpr std::string_view action = "read the engines' activity";
    const std::vector<ze::Handle> engines = enumerate(action, loader().engines, device);
    for (const ze::u32 group : {ze::all_compute_engines, ze::all_engines}) {
        for (ze::Handle engine : engines) {
            ze::EngineProperties properties{};
            check(loader().engine_properties(engine, &properties), action);
            if (properties.group != group || properties.is_of_a_subdevice != 0) continue;
            ze::Counter activity{};
            check(loader().activity(engine, &activity), action);
            return activity;
        }
    }
    lack("group of engines");
}

}  // namespace

Sysman::Sysman(const PhysicalDevice& device) {
    try {
        handle_ = find_device(device.properties.uuid);
    } catch (const Error& error) {
        problem_ = error.what();
    }
}

std::string Sysman::firmware_version() const {
    std::string text;
    guarded(nullptr, [&] {
        if (handle_ == nullptr) return;
        for (ze::Handle firmware : enumerate("list the firmware", loader().firmwares, handle_)) {
            if (ze::FirmwareProperties properties{};
                loader().firmware_properties(firmware, &properties) == ze::success)
                text += concatenate(text.empty() ? "" : ", ", text_in(properties.name), ' ',
                                    text_in(properties.version));
        }
    });
    return text;
}

MemoryInfo Sysman::read_memory() const {
    constexpr std::string_view action = "read the memory's state";
    MemoryInfo info;
    for (ze::Handle memory : enumerate(action, loader().memories, handle_)) {
        ze::MemoryState state{};
        check(loader().memory_state(memory, &state), action);
        info.total_bytes = info.total_bytes.value_or(0) + state.bytes;
        info.free_bytes = info.free_bytes.value_or(0) + std::min(state.free_bytes, state.bytes);
    }
    if (info.total_bytes.value_or(0) == 0) lack("memory");
    return info;
}

MemoryInfo Sysman::memory() const {
    MemoryInfo info;
    if (handle_ != nullptr) guarded(nullptr, [&] { info = read_memory(); });
    return info;
}

/// The counter's unit is the driver's choice, so the host could not work this out.
double Sysman::utilization() {
    const ze::Counter now = activity_of(handle_);
    const std::optional<ze::Counter> before = std::exchange(activity_, now);
    if (before && now.time > before->time && now.value >= before->value)
        utilization_ =
            static_cast<double>(now.value - before->value) / static_cast<double>(now.time - before->time);
    if (!utilization_) fail(ErrorCode::unavailable, "it takes a second reading");
    return *utilization_;
}

Telemetry Sysman::read() {
    if (handle_ == nullptr) return no_sensors(problem_);
    Telemetry reading;
    sense(reading, {"power", "energy"}, [&] { reading.energy_joules = joules(handle_); });
    sense(reading, {"temperature"}, [&] { reading.temperature_celsius = celsius(handle_); });
    sense(reading, {"utilization"}, [&] { reading.utilization = utilization(); });
    sense(reading, {"memory"}, [&] {
        const MemoryInfo info = read_memory();
        reading.total_memory_bytes = info.total_bytes;
        reading.used_memory_bytes = *info.total_bytes - *info.free_bytes;
    });
    return reading;
}

}  // namespace backplane::level_zero
