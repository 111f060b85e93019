#pragma once

#include <backplane/sdk/discovery.hpp>

#include "gpu_runtime/backend.hpp"

namespace backplane::gpu_runtime {

/// Compiles subgraphs for an architecture, and needs no driver.
class TargetProvider : public CustomHardwareProvider {
public:
    TargetProvider(std::shared_ptr<const Compiler> compiler, HardwareCapability capability);

    [[nodiscard]] std::string name() const override { return compiler_->plugin(); }
    [[nodiscard]] HardwareCapability capability() const override { return capability_; }
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    DeviceMemory& memory() override { return no_memory_; }

protected:
    std::string next_kernel_name() { return concatenate(name(), kernels_made_++); }

    std::shared_ptr<const Compiler> compiler_;
    HardwareCapability capability_;

private:
    codegen::gpu::Target target_;
    AbsentMemory no_memory_;
    std::atomic<std::uint64_t> kernels_made_ = 0;
};

/// Compiles subgraphs to kernels for one GPU, and runs them.
class GpuProvider final : public TargetProvider {
public:
    GpuProvider(std::shared_ptr<const Compiler> compiler, std::shared_ptr<const Driver> driver,
                HardwareDevice details);

    [[nodiscard]] bool is_available() const override { return !backend_ || !backend_->device.is_lost(); }
    void initialize() override;
    void shutdown() noexcept override { backend_.reset(); }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    DeviceMemory& memory() override { return backend().memory; }
    std::unique_ptr<Stream> create_stream() override { return backend().streams.create(); }
    std::unique_ptr<Stream> borrow_stream(void* native) override;
    HardwareProfiler* profiler() override { return &backend().profiler; }
    [[nodiscard]] ProviderStats statistics() const override;
    void reset_statistics() override;

private:
    [[nodiscard]] Backend& backend() const;

    std::shared_ptr<const Driver> driver_;
    HardwareDevice details_;
    std::unique_ptr<Backend> backend_;
};

}  // namespace backplane::gpu_runtime
