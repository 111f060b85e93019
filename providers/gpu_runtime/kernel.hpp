#pragma once

#include <backplane/sdk/kernel.hpp>

#include "codegen/gpu/fixed_tensors.hpp"
#include "gpu_runtime/backend.hpp"
#include "gpu_runtime/modules.hpp"

namespace backplane::gpu_runtime {

/// A subgraph as a graph of launches. The same code serves all values of the symbols.
class GpuKernel final : public CustomKernel {
public:
    /// Loads the code, uploads the weights and runs the setup steps.
    GpuKernel(std::string name, Backend& backend, KernelImage image, bool keeps_source,
              const Services& services);

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols,
                                         const Services& services) override;
    void execute(const Execution& execution) override;

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override {
        return fixed_.owned_bytes() + states_bytes_;
    }
    [[nodiscard]] KernelInfo info() const override { return describe_image(image_, report_, keeps_source_); }
    [[nodiscard]] std::optional<KernelStats> statistics() const override { return runs_.kernel_stats(); }
    [[nodiscard]] std::vector<std::byte> serialize() const override { return serialize_image(image_); }

private:
    struct State;

    void run_once(const codegen::gpu::LaunchPlan& plan, const codegen::gpu::FixedTensors& fixed,
                  const DeviceBuffer& scratch);
    Handle graph_for(State& state, const Execution& execution, const Locator& locate) const;
    void finish(const State& state);

    Backend& backend_;
    KernelImage image_;
    codegen::gpu::Report report_;
    bool keeps_source_;
    Modules modules_;
    codegen::gpu::FixedTensors fixed_;
    std::atomic<std::uint64_t> states_bytes_ = 0;
    RunStatistics runs_;
};

}  // namespace backplane::gpu_runtime
