#pragma once

#include "codegen/gpu/launch_plan.hpp"
#include "gpu_runtime/backend.hpp"
#include "gpu_runtime/kernel_image.hpp"

namespace backplane::gpu_runtime {

/// An image's kernels, loaded on a device. Any thread may use it.
class Modules {
public:
    /// Both must outlast it.
    Modules(Backend& backend, const KernelImage& image);

    /// The plan of a run. It calls the vendor's library if that takes all the products that are offered.
    [[nodiscard]] codegen::gpu::LaunchPlan plan_run(SymbolValues symbols) const;
    void launch(const codegen::gpu::Launch& launch, const Locator& locate, Handle stream) const;
    /// A graph of all of a plan's launches, ready to be replayed.
    [[nodiscard]] Owned capture(const codegen::gpu::LaunchPlan& plan, const Locator& locate) const;

private:
    void multiply(const ProductCall& call, Handle stream) const;

    Backend& backend_;
    const Device& device_;
    const codegen::gpu::Program& program_;
    std::vector<Owned> modules_;
    std::vector<Handle> functions_;
};

}  // namespace backplane::gpu_runtime
