#include "gpu_runtime/provider.hpp"

#include "codegen/gpu/support.hpp"
#include "common/uuid.hpp"
#include "gpu_runtime/kernel.hpp"

namespace backplane::gpu_runtime {
namespace {

int number_of(const Driver& driver, std::uint32_t index) {
    int number = 0;
    driver.check(driver.get_device(&number, static_cast<int>(index)), "find a device");
    return number;
}

std::string read_text(const Driver& driver, Result (*read)(char*, int, int), int number) {
    std::array<char, 256> text{};
    driver.check(read(text.data(), text.size() - 1, number), "describe a device");
    return text.data();
}

HardwareDevice describe(const Vendor& vendor, std::uint32_t index) {
    const Driver& driver = *vendor.driver;
    const int number = number_of(driver, index);
    const DeviceFacts facts = driver.facts_of(number);
    const codegen::gpu::Target target = target_for(*vendor.compiler, facts.architecture);
    HardwareDevice device{.index = index,
                          .type = DeviceType::gpu,
                          .integrated = facts.is_integrated,
                          .capability = capability_of(target)};
    HardwareCapability& capability = device.capability;
    capability.model = device.name = read_text(driver, driver.device_name, number);
    capability.vendor = device.vendor = driver.vendor();
    capability.architecture = facts.architecture;
    capability.features = {concatenate(facts.multiprocessors, " multiprocessors"),
                           concatenate("subgroups of ", target.subgroup)};
    capability.options.insert(capability.options.end(),
                              {"flags", "defines", "include_paths", std::string(target_key)});
    if (Size bytes = 0; driver.total_memory(&bytes, number) == success) capability.memory_bytes = bytes;
    if (std::array<std::uint8_t, 16> uuid{}; driver.device_uuid(uuid.data(), number) == success)
        device.uuid = uuid_text(uuid);
    // The instances of one GPU have its address, but each has memory of its own.
    if (device.name.find(" MIG ") == std::string::npos)
        device.pci_address = read_text(driver, driver.pci_address, number);
    if (device.name.find("stand-in") != std::string::npos) device.realization = Realization::stand_in;
    device.driver_version = driver.version();
    device.compiler_version = vendor.compiler->version();
    return device;
}

}  // namespace

GpuProvider::GpuProvider(std::shared_ptr<const Vendor> vendor, std::uint32_t index)
    : vendor_(std::move(vendor)),
      index_(index),
      capability_(describe(*vendor_, index).capability),
      target_(target_for(*vendor_->compiler, capability_.architecture)) {}

void GpuProvider::initialize() {
    backend_ = std::make_unique<Backend>(*vendor_->driver, number_of(*vendor_->driver, index_), index_);
}

Backend& GpuProvider::backend() const {
    if (!backend_) fail(ErrorCode::invalid_argument, "the device is not initialised");
    return *backend_;
}

Support GpuProvider::supports(const Graph& graph, const Node& node,
                              const CompilationOptions& /*options*/) const {
    return support_for(target_, graph, node);
}

std::unique_ptr<CustomKernel> GpuProvider::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& services) {
    const auto target = options.provider_options.find(target_key);
    const bool is_for_file = target != options.provider_options.end();
    KernelImage image =
        compile_image(subgraph, *vendor_->compiler, is_for_file ? target->second : capability_.architecture,
                      options, services);
    if (is_for_file) return std::make_unique<KernelForFile>(name(), std::move(image), options.debug);
    return std::make_unique<GpuKernel>(backend(), std::move(image), options.debug, services);
}

std::unique_ptr<CustomKernel> GpuProvider::deserialize(std::span<const std::byte> bytes,
                                                       const Graph& subgraph,
                                                       const CompilationOptions& options,
                                                       const Services& services) {
    KernelImage image = deserialize_image(bytes, subgraph);
    if (!vendor_->driver->runs_on(image.architecture, capability_.architecture))
        fail(ErrorCode::unavailable, "this device is ", capability_.architecture);
    return std::make_unique<GpuKernel>(backend(), std::move(image), options.debug, services);
}

ProviderStats GpuProvider::statistics() const {
    ProviderStats stats = backend().runs.provider_stats(backend().memory.info());
    stats.launches = backend().launches;
    return stats;
}

std::uint32_t GpuDiscovery::count_devices() {
    if (!vendor_) vendor_ = std::make_shared<const Vendor>(open_libraries());
    const Driver& driver = *vendor_->driver;
    int count = 0;
    Result result = driver.initialize(0);
    if (result == success) result = driver.count_devices(&count);
    if (result != success && result != no_device)
        fail(ErrorCode::unavailable, "the driver did not start: ", driver.text_of(result));
    if (count == 0)
        fail(ErrorCode::unavailable, "the driver found no GPU, or the environment hides them all");
    return static_cast<std::uint32_t>(count);
}

std::vector<HardwareDevice> GpuDiscovery::discover_devices() {
    std::vector<HardwareDevice> devices(count_devices());
    for (std::uint32_t index = 0; index < devices.size(); ++index) devices[index] = describe(*vendor_, index);
    return devices;
}

std::unique_ptr<CustomHardwareProvider> GpuDiscovery::create_provider(std::uint32_t index) {
    if (index >= count_devices()) fail(ErrorCode::not_found, "there is no device with index ", index);
    return std::make_unique<GpuProvider>(vendor_, index);
}

}  // namespace backplane::gpu_runtime
