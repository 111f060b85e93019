#include "gpu_runtime/faults.hpp"

#include <cstring>

namespace backplane::gpu_runtime {

Faults::Faults(Backend& backend, const codegen::gpu::LaunchPlan& plan) : plan_(plan) {
    if (plan.fault_bytes == 0) return;
    loan_ = backend.fault_memory.borrow(plan.fault_bytes);
    memory_ = loan_->get();
    std::memset(memory_, 0, plan.fault_bytes);
    backend.device.call("map host memory", &Functions::address_of_pinned, &address_, memory_, 0U);
}

void Faults::report() const {
    try {
        plan_.report_faults({static_cast<const std::byte*>(memory_), plan_.fault_bytes});
    } catch (const Error&) {
        std::memset(memory_, 0, plan_.fault_bytes);
        throw;
    }
}

}  // namespace backplane::gpu_runtime
