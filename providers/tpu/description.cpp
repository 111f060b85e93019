#include "tpu/description.hpp"

#include <backplane/graph/operations.hpp>

#include "tpu/options.hpp"

namespace backplane::tpu {
namespace {

Settings attributes_of(const Api& api, PJRT_DeviceDescription* description) {
    const auto found = BACKPLANE_PJRT(api, DeviceDescription_Attributes, .device_description = description);
    return settings_of({found.attributes, found.num_attributes});
}

/// Of all hosts' devices, such as "2x2x1 chips with 1 core each". Empty unless they have coordinates.
std::string topology_of(const Client& client) {
    const auto all = BACKPLANE_PJRT(client.api, Client_Devices, .client = client.get());
    Integers chips;
    std::int64_t cores = 1;
    for (PJRT_Device* device : std::span(all.devices, all.num_devices)) {
        Settings attributes = attributes_of(client.api, client.description_of(device));
        std::istringstream coordinates(attributes["coords"]);
        std::size_t axis = 0;
        for (std::string word; std::getline(coordinates, word, ','); ++axis) {
            chips.resize(std::max(chips.size(), axis + 1));
            chips[axis] = std::max(chips[axis], as_integer(word).value_or(0) + 1);
        }
        cores = std::max(cores, as_integer(attributes["core_on_chip"]).value_or(0) + 1);
    }
    std::string text;
    for (const std::int64_t side : chips) text += concatenate(text.empty() ? "" : "x", side);
    return text.empty()
               ? text
               : concatenate(text, " chips with ", cores, cores == 1 ? " device" : " devices", " each");
}

}  // namespace

std::string kind_of(const Api& api, PJRT_DeviceDescription* description) {
    const auto kind = BACKPLANE_PJRT(api, DeviceDescription_Kind, .device_description = description);
    return {kind.device_kind, kind.device_kind_size};
}

std::int64_t id_of(const Api& api, PJRT_DeviceDescription* description) {
    return BACKPLANE_PJRT(api, DeviceDescription_Id, .device_description = description).id;
}

HardwareCapability capability_of(bool is_tpu) {
    HardwareCapability capability{
        .exact = true, .layouts = {"row-major"}, .options = Options::names(), .static_shapes_only = true};
    for (const DataTypeInfo& type : data_types) {
        if (!is_storage_only(type.type) && (!is_tpu || type.type != DataType::f64))
            capability.data_types.push_back(type.type);
    }
    for (const OpInfo& op : operations) capability.operations.emplace_back(op.name);
    capability.precision_losses = {
        "exp, tanh, erf, log, pow, sin, cos and atan2 are within a few units in the last place"};
    capability.largest_baked_weight_bytes = sizeof(double);
    return capability;
}

HardwareDevice describe_device(const Client& client, std::uint32_t index) {
    const Api& api = client.api;
    PJRT_Device* own = client.devices()[index];
    PJRT_DeviceDescription* description = client.description_of(own);
    const auto named = BACKPLANE_PJRT(api, Client_PlatformName, .client = client.get());
    const std::string platform(named.platform_name, named.platform_name_size);
    const auto version = BACKPLANE_PJRT(api, Client_PlatformVersion, .client = client.get());
    const std::string kind = kind_of(api, description);
    const MemoryInfo memory = client.memory_of(own);

    HardwareDevice device{.index = index,
                          .name = kind,
                          .free_memory_bytes = memory.free_bytes,
                          .driver_version = api.version(),
                          .capability = capability_of(platform == "tpu")};
    if (platform == "tpu") {
        device.vendor = "Google";
        device.type = DeviceType::tpu;
    } else {
        device.name = concatenate("XLA on ", kind, " (no TPU)");
        device.vendor = "OpenXLA";
        device.type = platform == "cpu" ? DeviceType::cpu : DeviceType::other;
        device.native_api = false;
    }
    // Its devices are threads on this processor, which `cpu` serves.
    if (platform == "cpu") device.realization = Realization::software;
    if (kind.find("stand-in") != std::string::npos) device.realization = Realization::stand_in;
    device.compiler_version.assign(version.platform_version, version.platform_version_size);

    HardwareCapability& capability = device.capability;
    capability.vendor = device.vendor;
    capability.model = capability.architecture = kind;
    capability.memory_bytes = memory.total_bytes;
    capability.features = {concatenate(client.devices().size(), " on this host")};
    if (std::string topology = topology_of(client); !topology.empty())
        capability.features.push_back(std::move(topology));
    for (const auto& [name, value] : attributes_of(api, description))
        capability.features.push_back(concatenate(name, ' ', value));
    return device;
}

}  // namespace backplane::tpu
