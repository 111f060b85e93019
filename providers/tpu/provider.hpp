#pragma once

#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/host.hpp>

#include "tpu/kernel.hpp"

namespace backplane::tpu {

/// What a device and a topology have in common.
class Lowerer : public CustomHardwareProvider {
public:
    Lowerer(Host host, HardwareCapability capability) : host_(host), capability_(std::move(capability)) {}

    [[nodiscard]] std::string name() const override { return "tpu"; }
    [[nodiscard]] HardwareCapability capability() const override { return capability_; }
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    [[nodiscard]] std::vector<std::string> open_symbols(const Graph& subgraph,
                                                        const CompilationOptions& options) const override;

protected:
    std::string next_kernel_name() { return concatenate("tpu", kernels_made_++); }
    /// Warns of options that come to nothing.
    [[nodiscard]] Program lower(const Graph& subgraph, const CompilationOptions& options) const;

private:
    Host host_;
    HardwareCapability capability_;
    std::atomic<std::uint64_t> kernels_made_ = 0;
};

/// Compiles for a topology such as "v5e:2x2", without a client.
class TopologyProvider final : public Lowerer {
public:
    TopologyProvider(Host host, std::string topology);

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    DeviceMemory& memory() override { return no_memory_; }

private:
    std::string topology_;
    AbsentMemory no_memory_;
};

/// One device of a client. Kernels for several use those after it too.
class TpuProvider final : public Lowerer {
public:
    TpuProvider(Host host, std::shared_ptr<Client> client, const HardwareDevice& device);

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    DeviceMemory& memory() override { return backend_.memory; }
    HardwareProfiler* profiler() override { return &backend_.profiler; }
    [[nodiscard]] ProviderStats statistics() const override;
    void reset_statistics() override;

private:
    /// Gives the result of `work`, and its time to the profiler.
    template <typename Work>
    auto timed(const std::string& name, const Work& work);
    Program lower_here(const std::string& kernel, const Graph& subgraph, const CompilationOptions& options);

    std::shared_ptr<Client> client_;
    std::uint32_t index_;
    Backend backend_;
};

class TpuDiscovery final : public HardwareDiscovery {
public:
    explicit TpuDiscovery(Host host) : host_(host) {}

    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override;
    Telemetry telemetry(std::uint32_t index) override;
    std::vector<Lookup> diagnose() override;

private:
    Host host_;
    std::shared_ptr<Client> client_;
};

}  // namespace backplane::tpu
