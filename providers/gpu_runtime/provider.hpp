#pragma once

#include <backplane/sdk/discovery.hpp>

#include "gpu_runtime/backend.hpp"

namespace backplane::gpu_runtime {

/// A vendor's libraries, which every opened device keeps alive.
struct Vendor {
    std::unique_ptr<Driver> driver;
    std::unique_ptr<Compiler> compiler;
};

/// Compiles subgraphs to kernels for one GPU.
class GpuProvider final : public CustomHardwareProvider {
public:
    GpuProvider(std::shared_ptr<const Vendor> vendor, std::uint32_t index);

    [[nodiscard]] std::string name() const override { return vendor_->driver->plugin(); }
    [[nodiscard]] HardwareCapability capability() const override { return capability_; }
    [[nodiscard]] bool is_available() const override { return !backend_ || !backend_->device.is_lost(); }
    void initialize() override;
    void shutdown() noexcept override { backend_.reset(); }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    DeviceMemory& memory() override { return backend().memory; }
    std::unique_ptr<Stream> create_stream() override { return backend().streams.create(); }
    HardwareProfiler* profiler() override { return &backend().profiler; }
    [[nodiscard]] ProviderStats statistics() const override;

private:
    [[nodiscard]] Backend& backend() const;

    std::shared_ptr<const Vendor> vendor_;
    std::uint32_t index_;
    HardwareCapability capability_;
    codegen::gpu::Target target_;
    std::unique_ptr<Backend> backend_;
};

class GpuDiscovery : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;

private:
    /// Fails with `ErrorCode::unavailable` if a library is missing.
    virtual Vendor open_libraries() = 0;
    std::uint32_t count_devices();

    std::shared_ptr<const Vendor> vendor_;
};

}  // namespace backplane::gpu_runtime
