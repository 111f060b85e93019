#include "gpu_runtime/provider.hpp"

#include "codegen/gpu/support.hpp"
#include "gpu_runtime/kernel.hpp"

namespace backplane::gpu_runtime {

TargetProvider::TargetProvider(std::shared_ptr<const Compiler> compiler, HardwareCapability capability)
    : compiler_(std::move(compiler)),
      capability_(std::move(capability)),
      target_(compiler_->architecture_named(capability_.architecture).target) {}

Support TargetProvider::supports(const Graph& graph, const Node& node,
                                 const CompilationOptions& /*options*/) const {
    return support_for(target_, graph, node);
}

std::unique_ptr<CustomKernel> TargetProvider::compile(const Graph& subgraph,
                                                      const CompilationOptions& options,
                                                      const Services& services) {
    KernelImage image = compile_image(subgraph, *compiler_, capability_.architecture, options, services);
    return std::make_unique<KernelForFile>(next_kernel_name(), std::move(image), options.debug);
}

GpuProvider::GpuProvider(std::shared_ptr<const Compiler> compiler, std::shared_ptr<const Driver> driver,
                         HardwareDevice details)
    : TargetProvider(std::move(compiler), details.capability),
      driver_(std::move(driver)),
      details_(std::move(details)) {}

void GpuProvider::initialize() {
    const Driver& driver = *driver_;
    backend_ = std::make_unique<Backend>(driver, driver.number_of(details_.index), details_.index);
}

Backend& GpuProvider::backend() const {
    if (!backend_) fail(ErrorCode::invalid_argument, "the device is not initialised");
    return *backend_;
}

std::unique_ptr<CustomKernel> GpuProvider::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& services) {
    KernelImage image = compile_image(subgraph, *compiler_, capability_.architecture, options, services);
    return std::make_unique<GpuKernel>(next_kernel_name(), backend(), std::move(image), options.debug,
                                       services);
}

std::unique_ptr<CustomKernel> GpuProvider::deserialize(std::span<const std::byte> bytes,
                                                       const Graph& subgraph,
                                                       const CompilationOptions& options,
                                                       const Services& services) {
    KernelImage image = deserialize_image(bytes, subgraph);
    if (!driver_->runs_on(image.architecture, capability_.architecture))
        fail(ErrorCode::unavailable, "this device is ", capability_.architecture);
    return std::make_unique<GpuKernel>(next_kernel_name(), backend(), std::move(image), options.debug,
                                       services);
}

std::unique_ptr<Stream> GpuProvider::borrow_stream(void* native) {
    if (!backend().device.facts.borrows_streams) return CustomHardwareProvider::borrow_stream(native);
    return backend().streams.borrow(native);
}

void GpuProvider::reset_statistics() {
    backend().runs.reset();
    backend().launches = 0;
}

ProviderStats GpuProvider::statistics() const {
    ProviderStats stats = backend().runs.provider_stats(backend().memory.info());
    stats.launches = backend().launches;
    return stats;
}

}  // namespace backplane::gpu_runtime
