#pragma once

#include <backplane/sdk/kernel.hpp>
#include <backplane/sdk/owned_buffer.hpp>

#include "vulkan/backend.hpp"
#include "vulkan/recording.hpp"

namespace backplane::vulkan {

/// A subgraph as a sequence of dispatches. The same shaders serve all values of the symbols.
class VulkanKernel final : public CustomKernel {
public:
    /// Compiles the shaders, uploads the weights and runs the setup steps.
    VulkanKernel(Backend& backend, KernelImage image, bool keeps_source, const Services& services);

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols,
                                         const Services& services) override;
    void warm_up(std::span<const std::int64_t> symbols, const Services& services) override {
        prepare(symbols, services);
    }
    void execute(const Execution& execution) override;

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override;
    [[nodiscard]] KernelInfo info() const override;
    [[nodiscard]] std::optional<KernelStats> statistics() const override;
    [[nodiscard]] std::vector<std::byte> serialize() const override {
        return serialize_image(image_, pipelines_.code());
    }

private:
    struct State;

    void compile_shaders(const Services& services);
    void set_up(const Services& services);
    [[nodiscard]] Region locate_fixed(const codegen::gpu::Place& place) const;
    Recording& recording_for(State& state, const Execution& execution);
    void finish(State& state);

    Backend& backend_;
    KernelImage image_;
    Pipelines pipelines_;
    std::map<ValueId, OwnedBuffer> fixed_;
    std::string name_;
    std::vector<KernelStep> steps_;  ///< By step of the program.
    bool keeps_source_;
    RunStatistics runs_;
};

}  // namespace backplane::vulkan
