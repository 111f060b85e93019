#include "runtime/memory_budget.hpp"

#include "runtime/setback.hpp"

namespace backplane::core {

std::uint64_t MemoryBudget::try_to_count(std::uint64_t bytes) {
    for (std::uint64_t before = counted_;;) {
        if (bytes > cap_ - before) return bytes - (cap_ - before);
        if (counted_.compare_exchange_weak(before, before + bytes)) return 0;
    }
}

Charge::~Charge() {
    if (bytes_ > 0) device_->budget()->refund(bytes_);
}

void Charge::set(std::uint64_t bytes) {
    if (device_ == nullptr || device_->budget() == nullptr) return;
    MemoryBudget& budget = *device_->budget();
    const std::scoped_lock lock(mutex_);
    if (bytes <= bytes_) {
        budget.refund(bytes_ - bytes);
    } else if (const std::uint64_t lacking = budget.try_to_count(bytes - bytes_); lacking > 0) {
        const std::string message =
            concatenate(device_->id(), " needs ", bytes - bytes_, " bytes more, but its memory cap of ",
                        budget.cap(), " bytes leaves only ", bytes - bytes_ - lacking);
        if (device_->computes_on_host()) fail(ErrorCode::out_of_memory, message);
        throw Setback({ErrorCode::out_of_memory, message}, {device_->id(), {}, lacking});
    }
    bytes_ = bytes;
}

}  // namespace backplane::core
