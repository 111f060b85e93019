// Sysman, with figures that no GPU has. The NPU has only firmware.

#include <chrono>
#include <cstring>

#include <level_zero/zes_ddi.h>

#include "machine.hpp"

using namespace stand_in;

namespace {

std::uint64_t microseconds() {
    return std::chrono::floor<std::chrono::microseconds>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

/// Sensor 0 is a part's, and 1 the whole device's.
template <typename Handle>
ze_result_t two_sensors(zes_device_handle_t device, std::uint32_t* count, Handle* out) {
    if (!is_gpu(device)) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    return give_list({numbered<Handle>(0), numbered<Handle>(1)}, count, out);
}

template <typename Handle>
bool is_of_the_whole(Handle sensor) {
    return sensor == numbered<Handle>(1);
}

}  // namespace

// The headers are of version 1.4. Version 1.5 has these three tables, two of them longer by a function.

struct GlobalTable {
    ze_result_t (*initialize)(std::uint32_t flags);
};

struct DriverTable : zes_driver_dditable_t {
    ze_result_t (*list)(std::uint32_t*, zes_driver_handle_t*);
};

struct DeviceTable : zes_device_dditable_t {
    ze_result_t (*list)(zes_driver_handle_t, std::uint32_t*, zes_device_handle_t*);
};

STAND_IN_EXPORT ze_result_t zesGetGlobalProcAddrTable(ze_api_version_t /*version*/, GlobalTable* table) {
    table->initialize = [](std::uint32_t) {
        return is("no_sysman") ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetDriverProcAddrTable(ze_api_version_t /*version*/,
                                                      zes_driver_dditable_t* table) {
    static_cast<DriverTable*>(table)->list = [](std::uint32_t* count, zes_driver_handle_t* drivers) {
        return give_list({numbered<zes_driver_handle_t>(0)}, count, drivers);
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t /*version*/,
                                                      zes_device_dditable_t* table) {
    // In the other order, so that only the UUID can match them.
    static_cast<DeviceTable*>(table)->list = [](zes_driver_handle_t, std::uint32_t* count,
                                                zes_device_handle_t* devices) {
        return give_list({numbered<zes_device_handle_t>(1), numbered<zes_device_handle_t>(0)}, count,
                         devices);
    };
    table->pfnGetProperties = [](zes_device_handle_t device, zes_device_properties_t* properties) {
        return describe(device, &properties->core);
    };
    table->pfnEnumFirmwares = [](zes_device_handle_t device, std::uint32_t* count,
                                 zes_firmware_handle_t* out) {
        return give_list({numbered<zes_firmware_handle_t>(is_gpu(device) ? 1 : 0)}, count, out);
    };
    table->pfnEnumPowerDomains = two_sensors;
    table->pfnEnumTemperatureSensors = two_sensors;
    table->pfnEnumEngineGroups = two_sensors;
    table->pfnEnumMemoryModules = two_sensors;
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetFirmwareProcAddrTable(ze_api_version_t /*version*/,
                                                        zes_firmware_dditable_t* table) {
    table->pfnGetProperties = [](zes_firmware_handle_t firmware, zes_firmware_properties_t* properties) {
        std::strcpy(properties->name, is_of_the_whole(firmware) ? "GSC" : "NPU");
        std::strcpy(properties->version, "stand-in");
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetPowerProcAddrTable(ze_api_version_t /*version*/,
                                                     zes_power_dditable_t* table) {
    table->pfnGetProperties = [](zes_pwr_handle_t domain, zes_power_properties_t* properties) {
        properties->onSubdevice = !is_of_the_whole(domain);
        return ZE_RESULT_SUCCESS;
    };
    table->pfnGetEnergyCounter = [](zes_pwr_handle_t domain, zes_power_energy_counter_t* counter) {
        const std::uint64_t watts = is_of_the_whole(domain) ? 3 : 1;
        *counter = {watts * microseconds(), microseconds()};
        return is("no_permission") ? ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS : ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetTemperatureProcAddrTable(ze_api_version_t /*version*/,
                                                           zes_temperature_dditable_t* table) {
    table->pfnGetState = [](zes_temp_handle_t sensor, double* celsius) {
        *celsius = is_of_the_whole(sensor) ? 5 : 6.5;
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetEngineProcAddrTable(ze_api_version_t /*version*/,
                                                      zes_engine_dditable_t* table) {
    table->pfnGetProperties = [](zes_engine_handle_t engine, zes_engine_properties_t* properties) {
        properties->type =
            is_of_the_whole(engine) ? ZES_ENGINE_GROUP_COMPUTE_ALL : ZES_ENGINE_GROUP_MEDIA_ALL;
        properties->onSubdevice = 0;
        return ZE_RESULT_SUCCESS;
    };
    table->pfnGetActivity = [](zes_engine_handle_t engine, zes_engine_stats_t* activity) {
        const std::uint64_t now = microseconds();
        *activity = {is_of_the_whole(engine) ? now : 0, 4 * now};
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zesGetMemoryProcAddrTable(ze_api_version_t /*version*/,
                                                      zes_memory_dditable_t* table) {
    table->pfnGetState = [](zes_mem_handle_t /*memory*/, zes_mem_state_t* state) {
        state->size = memory_bytes / 2;
        state->free = (memory_bytes - used_bytes()) / 2;
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}
