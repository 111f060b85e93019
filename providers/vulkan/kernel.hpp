#pragma once

#include <backplane/sdk/kernel.hpp>

#include "codegen/gpu/fixed_tensors.hpp"
#include "codegen/gpu/report.hpp"
#include "vulkan/backend.hpp"
#include "vulkan/recording.hpp"

namespace backplane::vulkan {

/// A subgraph as a sequence of dispatches. The same shaders serve all values of the symbols.
class VulkanKernel final : public CustomKernel {
public:
    /// Compiles the shaders, uploads the weights and runs the setup steps.
    VulkanKernel(std::string name, Backend& backend, KernelImage image, bool keeps_source,
                 const Services& services);

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols,
                                         const Services& services) override;
    void warm_up(std::span<const std::int64_t> symbols, const Services& services) override {
        prepare(symbols, services);
    }
    void execute(const Execution& execution) override;

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override {
        return fixed_.owned_bytes() + states_bytes_;
    }
    [[nodiscard]] KernelInfo info() const override;
    [[nodiscard]] std::optional<KernelStats> statistics() const override;
    [[nodiscard]] std::vector<std::byte> serialize() const override {
        return serialize_image(image_, pipelines_.code());
    }

private:
    struct State;

    void compile_shaders(const Services& services);
    void run_once(const codegen::gpu::LaunchPlan& plan, const codegen::gpu::FixedTensors& fixed,
                  const DeviceBuffer& scratch);
    Recording& recording_for(State& state, const Execution& execution);
    void finish(State& state);

    Backend& backend_;
    KernelImage image_;
    Pipelines pipelines_;
    codegen::gpu::FixedTensors fixed_;
    std::atomic<std::uint64_t> states_bytes_ = 0;
    codegen::gpu::Report report_;
    bool keeps_source_;
    RunStatistics runs_;
};

}  // namespace backplane::vulkan
