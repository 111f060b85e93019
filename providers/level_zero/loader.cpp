#include "level_zero/loader.hpp"

#include <fmt/format.h>

#include "common/identity.hpp"

namespace backplane::level_zero {
namespace {

constexpr std::string_view describing = "describe a device";

/// What the number means is the driver's choice. That for GPUs packs three parts into it.
std::string version_of(const ze::Functions& api, const PhysicalDevice& device) {
    ze::u32 interface = 0;
    ze::DriverProperties driver{};
    check(api.api_version(device.driver, &interface), describing);
    check(api.driver_properties(device.driver, &driver), describing);
    const ze::u32 number = driver.version;
    const std::string release =
        device.properties.type == ze::gpu
            ? concatenate(number >> 24U, '.', (number >> 16U) & 0xffU, '.', number & 0xffffU)
            : concatenate(number);
    return concatenate(release, " (Level Zero ", interface >> 16U, '.', interface & 0xffffU, ')');
}

/// Throws why it cannot run kernels.
void prepare_for_kernels(const ze::Functions& api, PhysicalDevice& device) {
    const auto refuse = [](const char* reason) { fail(ErrorCode::unavailable, reason); };
    if (device.properties.type == ze::npu)
        refuse("it is an NPU, which takes no kernels, only whole graphs from Intel's own compiler");
    if (device.properties.type != ze::gpu || device.properties.vendor != ze::intel)
        refuse("kernels are compiled only for Intel's GPUs");
    check(api.device_status(device.handle), "reach the device");
    ze::ModuleProperties modules{};
    check(api.module_properties(device.handle, &modules), describing);
    device.has_fp64 = (modules.flags & ze::has_fp64) != 0;
    const auto groups = enumerate<ze::QueueGroupProperties>(describing, api.queue_groups, device.handle);
    const auto group =
        std::ranges::find_if(groups, [](const auto& one) { return (one.flags & ze::computes) != 0; });
    if (group == groups.end()) refuse("it has no queue that takes kernels");
    device.compute_queues = static_cast<ze::u32>(group - groups.begin());
    for (const auto& memory :
         enumerate<ze::MemoryProperties>(describing, api.memory_properties, device.handle))
        device.memory_bytes += memory.bytes;
}

/// One device's failure leaves the others usable.
PhysicalDevice describe(const ze::Functions& api, ze::Handle driver, ze::Handle handle) {
    PhysicalDevice device{driver, handle};
    try {
        check(api.device_properties(handle, &device.properties), describing);
        device.driver_version = version_of(api, device);
        if (ze::PciProperties pci{};
            api.pci_properties != nullptr && api.pci_properties(handle, &pci) == ze::success)
            device.pci_address = pci_address_text(pci.domain, pci.bus, pci.device, pci.function);
        prepare_for_kernels(api, device);
    } catch (const Error& error) {
        device.problem = error.what();
    }
    return device;
}

Loader start_loader() {
    const SharedLibrary library(wanted_loader());
    Loader api;
#define BACKPLANE_FIND(name, theirs, parameters) library.find(api.name, #theirs);
    BACKPLANE_ZE_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
#define BACKPLANE_FIND(name, theirs, parameters) library.find_if_there(api.name, #theirs);
    BACKPLANE_ZE_OPTIONAL_FUNCTIONS(BACKPLANE_FIND)
    BACKPLANE_ZE_NEWER_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
    const ze::Result result = api.initialize(0);
    if (result == ze::uninitialized)
        fail(ErrorCode::unavailable,
             "Level Zero found no driver with a device. Install Intel's compute runtime, and see that this "
             "user may open /dev/dri.");
    check(result, "start");
    for (ze::Handle driver : enumerate("list its drivers", api.drivers)) {
        for (ze::Handle handle : enumerate("list its devices", api.devices, driver))
            api.physical_devices.push_back(describe(api, driver, handle));
    }
    return api;
}

}  // namespace

WantedLibrary wanted_loader() {
    return {
        "Level Zero's loader", "BACKPLANE_LEVEL_ZERO_LOADER", {"libze_loader.so.1"}, "Install Level Zero"};
}

const Loader& loader() {
    static const Loader& started =
        *new Loader(start_loader());  // Objects of the host may outlast static ones.
    return started;
}

std::string text_of(ze::Result result) {
    switch (result) {
        case ze::device_lost: return "the device was lost";
        case ze::requires_reset: return "the device needs a reset";
        case ze::out_of_host_memory: return "the host is out of memory";
        case ze::out_of_device_memory: return "the device is out of memory";
        case ze::unsupported_size: return "that is more than it allocates at once";
        case ze::build_failure:
        case ze::invalid_binary: return "the code is not for this device";
        case ze::insufficient_permissions: return "this user may not";
        case ze::not_available: return "it is not available";
        case ze::uninitialized: return "it has not started";
        case ze::unsupported_feature: return "the driver does not support it";
        default: return fmt::format("error {:#x}", result);
    }
}

void check(ze::Result result, std::string_view action) {
    if (result != ze::success)
        fail(ErrorCode::unavailable, "Level Zero could not ", action, ": ", text_of(result));
}

}  // namespace backplane::level_zero
