#pragma once

#include <backplane/sdk/host.hpp>

#include "common/provider.hpp"
#include "tpu/backend.hpp"
#include "tpu/program.hpp"

namespace backplane::tpu {

/// What a device and a topology have in common.
class Lowerer : public GeneratingProvider {
public:
    Lowerer(Host host, HardwareCapability its_capability)
        : GeneratingProvider("tpu", std::move(its_capability)), host_(host) {}

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    [[nodiscard]] std::vector<std::string> open_symbols(const Graph& subgraph,
                                                        const CompilationOptions& options) const override;

protected:
    /// Warns of options that come to nothing.
    [[nodiscard]] Program lower(const Graph& subgraph, const CompilationOptions& options) const;

private:
    Host host_;
};

/// Compiles for a topology such as "v5e:2x2", without a client.
class TpuCompiler final : public Lowerer {
public:
    TpuCompiler(Host host, std::string topology);

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;

private:
    std::string topology_;
};

/// One device of a client. Kernels for several use those after it too.
class TpuProvider final : public DeviceProvider<Backend, Lowerer> {
public:
    TpuProvider(Host host, std::shared_ptr<Client> client, const HardwareDevice& device);

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

private:
    [[nodiscard]] std::unique_ptr<Backend> open_backend() const override {
        return std::make_unique<Backend>(client_, index_, capability_.model);
    }
    /// Gives the result of `work`, and its time to the profiler.
    template <typename Work>
    auto timed(const std::string& name, const Work& work);
    Program lower_here(const std::string& kernel, const Graph& subgraph, const CompilationOptions& options);

    std::shared_ptr<Client> client_;
    std::uint32_t index_;
};

}  // namespace backplane::tpu
