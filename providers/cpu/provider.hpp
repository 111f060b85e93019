#pragma once

#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/host_timer_profiler.hpp>

#include "cpu/huge_page_memory.hpp"
#include "cpu/processor.hpp"
#include "cpu/sensors.hpp"

namespace backplane::cpu {

/// Compiles subgraphs for the processor that it runs on.
///
/// Its one setting, `isa`, is also a provider option, and picks one of `host_instruction_sets()`.
class CpuProvider : public CustomHardwareProvider {
public:
    explicit CpuProvider(const InstructionSet& instruction_set = host_instruction_sets().front())
        : instruction_set_(&instruction_set) {}

    [[nodiscard]] std::string name() const override { return "cpu"; }
    [[nodiscard]] HardwareCapability capability() const override;
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    DeviceMemory& memory() override { return memory_; }
    HardwareProfiler* profiler() override { return &profiler_; }
    [[nodiscard]] Settings settings() const override;
    void set_setting(std::string_view key, std::string_view value) override;

private:
    std::atomic<const InstructionSet*> instruction_set_;
    std::atomic<std::uint64_t> kernels_compiled_ = 0;
    HugePageMemory memory_;
    HostTimerProfiler profiler_;
};

class CpuDiscovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override;
    Telemetry telemetry(std::uint32_t /*index*/) override { return sensors_.read(); }

private:
    Sensors sensors_;
};

}  // namespace backplane::cpu
