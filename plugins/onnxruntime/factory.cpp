#include <algorithm>

#include "provider.hpp"

// The library's entries, and the factories through which ONNX Runtime sees Backplane's devices.

namespace backplane::ort {
namespace {

constexpr const char* vendor_name = "Backplane";
/// What ONNX Runtime takes from one factory.
constexpr std::size_t devices_per_factory = 8;

struct PluginPaths {
    std::mutex mutex;
    std::vector<std::string> paths;
};

PluginPaths& added_plugin_paths() {
    static PluginPaths added;
    return added;
}

Runtime make_runtime() {
    const std::scoped_lock lock(added_plugin_paths().mutex);
    // The host's logger decides what is shown.
    return Runtime({.plugin_paths = added_plugin_paths().paths, .log_level = LogLevel::debug, .log = log});
}

/// A session that names only the provider gets the first, so that is the one which `auto` means.
std::vector<HardwareDevice> usable_devices(const Runtime& runtime) {
    const Inventory inventory = runtime.inventory();
    for (const auto& [plugin, reason] : inventory.unavailable)
        log(LogLevel::info, concatenate(plugin, " is unavailable: ", reason));
    std::vector<HardwareDevice> devices = inventory.devices;
    std::erase_if(devices, [](const HardwareDevice& device) {
        return device.status == DeviceStatus::error || device.status == DeviceStatus::offline;
    });
    std::string best;
    guarded(nullptr, [&] { best = runtime.resolve("auto").id; });
    std::ranges::stable_sort(devices, {}, [&](const HardwareDevice& device) {
        return std::pair(device.id != best, device.realization != Realization::hardware);
    });
    return devices;
}

OrtHardwareDeviceType hardware_type_of(const HardwareDevice& device) {
    // A policy such as "prefer a GPU" must not find a simulation of one.
    if (device.type == DeviceType::cpu || device.realization != Realization::hardware)
        return OrtHardwareDeviceType_CPU;
    return device.type == DeviceType::gpu ? OrtHardwareDeviceType_GPU : OrtHardwareDeviceType_NPU;
}

/// A guess, since only a started device can say. A wrong one costs copies.
bool has_own_memory(const HardwareDevice& device) {
    return device.type == DeviceType::gpu || (device.type != DeviceType::cpu && !device.integrated);
}

bool is_same_hardware(const HardwareDevice& ours, const Ort::ConstHardwareDevice& theirs) {
    if (theirs.Type() != hardware_type_of(ours)) return false;
    const char* address = theirs.Metadata().GetValue("pci_bus_id");
    return theirs.Type() == OrtHardwareDeviceType_CPU || (address != nullptr && ours.pci_address == address);
}

Ort::KeyValuePairs metadata_of(const HardwareDevice& device) {
    Ort::KeyValuePairs metadata;
    metadata.Add("device", device.id.c_str());
    metadata.Add("name", device.name.c_str());
    metadata.Add(
        "realization",
        std::string(names_of(device.realization).at(static_cast<std::size_t>(device.realization))).c_str());
    return metadata;
}

struct Listing {
    HardwareDevice device;
    std::shared_ptr<DeviceMemory> memory;  ///< Null if tensors are best left on the host.
};

class Factory : public OrtEpFactory {
public:
    Factory(Runtime runtime, Memories memories, std::vector<Listing> listings)
        : OrtEpFactory{},
          runtime_(std::move(runtime)),
          memories_(std::move(memories)),
          listings_(std::move(listings)) {
        ort_version_supported = ORT_API_VERSION;
        GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
        GetVendor = [](const OrtEpFactory*) noexcept { return vendor_name; };
        GetVendorId = [](const OrtEpFactory*) noexcept { return vendor_id; };
        GetVersion = [](const OrtEpFactory*) noexcept { return bp_version(); };
        IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
        GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
                                 std::size_t count, OrtEpDevice** devices, std::size_t room,
                                 std::size_t* listed) noexcept {
            return as_status(
                [&] { *listed = static_cast<Factory*>(self)->list({hardware, count}, {devices, room}); });
        };
        CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*,
                      const OrtKeyValuePairs* const* metadata, std::size_t count,
                      const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
            return as_status(
                [&] { *provider = static_cast<Factory*>(self)->create({metadata, count}, options, logger); });
        };
        ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
        CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo* info, const OrtKeyValuePairs*,
                             OrtAllocator** allocator) noexcept {
            return as_status([&] { *allocator = static_cast<Factory*>(self)->allocator_for(info); });
        };
        ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) noexcept {
            release_allocator(allocator);
        };
        CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** transfer) noexcept {
            return as_status([&] { *transfer = make_data_transfer(static_cast<Factory*>(self)->memories_); });
        };
        CreateSyncStreamForDevice = [](OrtEpFactory*, const OrtMemoryDevice*, const OrtKeyValuePairs*,
                                       OrtSyncStreamImpl**) noexcept {
            return as_status(
                [] { fail(ErrorCode::unsupported, "there are no streams: a run is complete on return"); });
        };
    }

private:
    /// ONNX Runtime's own record of it, or else a new one.
    Ort::ConstHardwareDevice hardware_of(const HardwareDevice& device,
                                         std::span<const OrtHardwareDevice* const> known) {
        for (const OrtHardwareDevice* hardware : known) {
            if (is_same_hardware(device, Ort::ConstHardwareDevice(hardware)))
                return Ort::ConstHardwareDevice(hardware);
        }
        OrtHardwareDevice* made = nullptr;
        Ort::ThrowOnError(Ort::GetEpApi().CreateHardwareDevice(
            hardware_type_of(device), vendor_id, device.index, device.vendor.c_str(), nullptr, &made));
        own_hardware_.emplace_back(made, Ort::GetEpApi().ReleaseHardwareDevice);
        return Ort::ConstHardwareDevice(made);
    }

    std::size_t list(std::span<const OrtHardwareDevice* const> known, std::span<OrtEpDevice*> devices) {
        const std::size_t count = std::min(devices.size(), listings_.size());
        for (std::size_t index = 0; index < count; ++index) {
            const auto& [device, memory] = listings_[index];
            Ort::ConstHardwareDevice hardware = hardware_of(device, known);
            Ort::EpDevice listed(*this, hardware, metadata_of(device).GetConst());
            if (memory) Ort::ThrowOnError(Ort::GetEpApi().EpDevice_AddAllocatorInfo(listed, memory->info()));
            devices[index] = listed.release();
        }
        return count;
    }

    Provider* create(std::span<const OrtKeyValuePairs* const> selected, const OrtSessionOptions* options,
                     const OrtLogger* logger) const {
        const LoggingTo logging(logger);
        std::string devices;
        for (const OrtKeyValuePairs* metadata : selected)
            devices +=
                concatenate(devices.empty() ? "" : ",", Ort::ConstKeyValuePairs(metadata).GetValue("device"));
        return new Provider({runtime_, memories_, read_options(options, devices), logger});
    }

    /// Null leaves it to ONNX Runtime.
    OrtAllocator* allocator_for(const OrtMemoryInfo* info) const {
        const auto memory =
            info != nullptr ? memories_.find(Ort::GetEpApi().MemoryInfo_GetMemoryDevice(info)) : nullptr;
        return memory ? make_allocator(memory) : nullptr;
    }

    Runtime runtime_;
    Memories memories_;
    std::vector<Listing> listings_;
    std::vector<std::shared_ptr<OrtHardwareDevice>> own_hardware_;
};

std::size_t make_factories(std::span<OrtEpFactory*> factories) {
    const Runtime runtime = make_runtime();
    Memories memories;
    std::vector<std::vector<Listing>> shares;
    for (const HardwareDevice& device : usable_devices(runtime)) {
        if (shares.empty() || shares.back().size() == devices_per_factory) shares.emplace_back();
        if (shares.size() > factories.size())
            log(LogLevel::warning, "ONNX Runtime has no room to list " + device.id);
        shares.back().push_back({device, has_own_memory(device) ? memories.add(runtime, device) : nullptr});
    }
    const std::size_t count = std::min(shares.size(), factories.size());
    for (std::size_t index = 0; index < count; ++index)
        factories[index] = new Factory(runtime, memories, shares[index]);
    return count;
}

}  // namespace
}  // namespace backplane::ort

using namespace backplane;

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime chooses these names.
extern "C" BP_API OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                               const OrtLogger* logger, OrtEpFactory** factories,
                                               std::size_t room, std::size_t* count) {
    const OrtApi* api = base->GetApi(ORT_API_VERSION);
    if (api == nullptr)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "Backplane needs ONNX Runtime 1.26 or later");
    Ort::InitApi(api);
    ort::set_default_logger(logger);
    return ort::as_status([&] { *count = ort::make_factories({factories, room}); });
}

extern "C" BP_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
    ort::set_default_logger(nullptr);
    delete static_cast<ort::Factory*>(factory);
    return nullptr;
}
// NOLINTEND(readability-identifier-naming)

/// Adds a place to search when the library is next registered, since ONNX Runtime passes it no options then.
extern "C" BP_API bp_code backplane_onnxruntime_add_plugin_path(const char* path) {
    if (path == nullptr) return BP_INVALID_ARGUMENT;
    return guarded(nullptr, [&] {
        const std::scoped_lock lock(ort::added_plugin_paths().mutex);
        ort::added_plugin_paths().paths.emplace_back(path);
    });
}
