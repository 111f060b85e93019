#include "gpu_runtime/provider.hpp"

#include "codegen/gpu/support.hpp"
#include "common/kernel_for_file.hpp"
#include "gpu_runtime/kernel.hpp"

namespace backplane::gpu_runtime {

GpuCompiler::GpuCompiler(std::shared_ptr<const Compiler> compiler, HardwareCapability its_capability)
    : GeneratingProvider(compiler->plugin(), std::move(its_capability)),
      compiler_(std::move(compiler)),
      target_(compiler_->architecture_named(capability_.architecture).target) {}

Support GpuCompiler::supports(const Graph& graph, const Node& node,
                              const CompilationOptions& /*options*/) const {
    return support_for(target_, graph, node);
}

std::unique_ptr<CustomKernel> GpuCompiler::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& services) {
    const KernelImage image =
        compile_image(subgraph, *compiler_, capability_.architecture, options, services);
    return std::make_unique<KernelForFile>(
        describe_image(image, report_of(next_kernel_name(), image), options.debug), serialize_image(image));
}

GpuProvider::GpuProvider(std::shared_ptr<const Compiler> compiler, std::shared_ptr<const Driver> driver,
                         const HardwareDevice& device)
    : DeviceProvider(std::move(compiler), device.capability),
      driver_(std::move(driver)),
      index_(device.index) {}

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

}  // namespace backplane::gpu_runtime
