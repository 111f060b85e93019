#pragma once

#include "common/provider.hpp"
#include "gpu_runtime/backend.hpp"

namespace backplane::gpu_runtime {

/// Compiles subgraphs for an architecture, and needs no driver.
class GpuCompiler : public GeneratingProvider {
public:
    GpuCompiler(std::shared_ptr<const Compiler> compiler, HardwareCapability its_capability);

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;

protected:
    std::shared_ptr<const Compiler> compiler_;

private:
    codegen::gpu::Target target_;
};

/// Compiles subgraphs to kernels for one GPU, and runs them.
class GpuProvider final : public DeviceProvider<Backend, GpuCompiler> {
public:
    GpuProvider(std::shared_ptr<const Compiler> compiler, std::shared_ptr<const Driver> driver,
                const HardwareDevice& device);

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    std::unique_ptr<Stream> create_stream() override { return backend().streams.create(); }
    std::unique_ptr<Stream> borrow_stream(void* native) override;

private:
    [[nodiscard]] std::unique_ptr<Backend> open_backend() const override {
        return std::make_unique<Backend>(driver_, index_);
    }

    std::shared_ptr<const Driver> driver_;
    std::uint32_t index_;
};

}  // namespace backplane::gpu_runtime
