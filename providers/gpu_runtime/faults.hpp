#pragma once

#include "gpu_runtime/backend.hpp"

namespace backplane::gpu_runtime {

/// Host memory that kernels write their `IndexFault`s to.
class Faults {
public:
    Faults(Backend& backend, const codegen::gpu::LaunchPlan& plan);

    [[nodiscard]] Address address() const { return address_; }
    /// Throws the first, and forgets all.
    void report() const;

private:
    const codegen::gpu::LaunchPlan& plan_;
    std::shared_ptr<Owned> loan_;
    void* memory_ = nullptr;
    Address address_ = 0;
};

}  // namespace backplane::gpu_runtime
