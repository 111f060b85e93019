#include "gpu_runtime/discovery.hpp"

#include "codegen/gpu/support.hpp"
#include "common/identity.hpp"
#include "gpu_runtime/kernel_image.hpp"
#include "gpu_runtime/provider.hpp"

namespace backplane::gpu_runtime {
namespace {

std::string read_text(const Driver& driver, Result (*read)(char*, int, int), int number) {
    std::array<char, 256> text{};
    driver.check(read(text.data(), text.size() - 1, number), "describe a device");
    return text.data();
}

}  // namespace

const std::shared_ptr<const Compiler>& GpuDiscovery::compiler() {
    if (!compiler_) compiler_ = vendor_.open_compiler();
    return compiler_;
}

std::uint32_t GpuDiscovery::count_devices() {
    if (!driver_) driver_ = vendor_.open_driver();
    const Driver& driver = *driver_;
    int count = 0;
    Result result = driver.initialize(0);
    if (result == success) result = driver.count_devices(&count);
    if (result != success && result != no_device)
        fail(ErrorCode::unavailable, "the driver did not start: ", driver.text_of(result));
    if (count == 0)
        fail(ErrorCode::unavailable, "the driver found no GPU, or the environment hides them all");
    return static_cast<std::uint32_t>(count);
}

HardwareCapability GpuDiscovery::capability_for(const std::string& architecture) {
    const codegen::gpu::Target target = compiler()->architecture_named(architecture).target;
    HardwareCapability capability = capability_of(target);
    capability.vendor = compiler()->vendor();
    capability.architecture = architecture;
    capability.handles_are_addresses = true;
    capability.features = {concatenate("subgroups of ", target.subgroup)};
    for (const auto& [precision, shape] : target.fragments)
        capability.features.push_back(
            concatenate("matrix units for ", codegen::gpu::reduced_precisions.at(precision)));
    capability.options.insert(capability.options.end(), {"flags", "defines", "include_paths"});
    if (compiler()->offers_graphs()) capability.options.emplace_back(graphs_key);
    if (compiler()->offers_products()) capability.options.emplace_back(products_key);
    return capability;
}

bool GpuDiscovery::has_other_kinds_of_device() {
    for (std::uint32_t index = count_devices(); index-- > 0;) {
        if (driver_->facts_of(driver_->number_of(index)).type != DeviceType::gpu) return true;
    }
    return false;
}

HardwareDevice GpuDiscovery::describe_device(std::uint32_t index) {
    const Driver& driver = *driver_;
    const int number = driver.number_of(index);
    const DeviceFacts facts = driver.facts_of(number);
    HardwareDevice device{.index = index, .type = facts.type, .integrated = facts.is_integrated};
    HardwareCapability& capability = device.capability;
    device.status_reason = facts.problem;
    try {
        if (facts.problem.empty()) capability = capability_for(facts.architecture);
    } catch (const Error& error) {
        // Where all devices lack the compiler, the plugin says so once.
        if (!has_other_kinds_of_device()) throw;
        device.status_reason = error.what();
    }
    if (device.status_reason.empty()) {
        capability.features.push_back(concatenate(facts.multiprocessors, " multiprocessors"));
        device.compiler_version = compiler()->version();
    } else {
        device.status = facts.type == DeviceType::gpu ? DeviceStatus::error : DeviceStatus::offline;
    }
    capability.model = device.name = read_text(driver, driver.device_name, number);
    device.vendor = capability.vendor;
    if (Size bytes = 0; driver.total_memory(&bytes, number) == success) capability.memory_bytes = bytes;
    if (std::array<std::uint8_t, 16> uuid{}; driver.device_uuid(uuid.data(), number) == success)
        device.uuid = uuid_text(uuid);
    device.pci_address = read_text(driver, driver.pci_address, number);
    if (device.name.find("stand-in") != std::string::npos) device.realization = Realization::stand_in;
    device.driver_version = driver.version();
    driver.add_details(device);
    return device;
}

std::vector<HardwareDevice> GpuDiscovery::discover_devices() {
    std::vector<HardwareDevice> devices(count_devices());
    for (std::uint32_t index = 0; index < devices.size(); ++index) devices[index] = describe_device(index);
    return devices;
}

std::unique_ptr<CustomHardwareProvider> GpuDiscovery::create_provider(std::uint32_t index) {
    if (index >= count_devices()) fail(ErrorCode::not_found, "there is no device with index ", index);
    const HardwareDevice device = describe_device(index);
    if (device.status != DeviceStatus::available) fail(ErrorCode::unavailable, device.status_reason);
    return std::make_unique<GpuProvider>(compiler(), driver_, device);
}

std::unique_ptr<CustomHardwareProvider> GpuDiscovery::create_compiler(std::string_view architecture) {
    return std::make_unique<GpuCompiler>(compiler(), capability_for(std::string(architecture)));
}

Telemetry GpuDiscovery::telemetry(std::uint32_t index) {
    if (!watched_.contains(index)) watched_[index] = device_details(index);
    return driver_->telemetry(watched_[index]);
}

std::vector<Lookup> GpuDiscovery::diagnose() {
    std::vector<Lookup> lookups;
    std::ranges::transform(vendor_.libraries, std::back_inserter(lookups), look_for);
    return lookups;
}

}  // namespace backplane::gpu_runtime
