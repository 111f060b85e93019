#include "runtime/device.hpp"

namespace backplane::core {

void RunTimes::record(std::optional<std::chrono::nanoseconds> duration) {
    if (!duration) {
        ++queued_runs_;
        return;
    }
    const std::int64_t time = duration->count();
    for (std::int64_t least = least_; time < least && !least_.compare_exchange_weak(least, time);) {
    }
    for (std::int64_t most = most_; time > most && !most_.compare_exchange_weak(most, time);) {
    }
    total_ += time;
    ++timed_runs_;
}

KernelStats RunTimes::statistics() const {
    const auto milliseconds = [](std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; };
    const std::uint64_t timed = timed_runs_;
    if (timed == 0) return {.runs = queued_runs_};
    return {.runs = timed + queued_runs_,
            .least_ms = milliseconds(least_),
            .mean_ms = milliseconds(total_) / static_cast<double>(timed),
            .most_ms = milliseconds(most_)};
}

Device::Device(HardwareDevice details, std::shared_ptr<CustomHardwareProvider> provider)
    : details_(std::move(details)),
      provider_(std::move(provider)),
      memory_(provider_->memory()),
      is_on_host_(memory_.space() == BP_MEMORY_HOST) {
    details_.capability = provider_->capability();
}

HardwareProfiler& Device::profiler() const {
    if (HardwareProfiler* found = provider_->profiler()) return *found;
    fail(ErrorCode::unsupported, id(), " has no profiler");
}

ProviderStats Device::statistics() const {
    ProviderStats stats = provider_->statistics();
    const KernelStats counted = times.statistics();
    const MemoryInfo used = memory_.info();
    if (!stats.operations) stats.operations = counted.runs;
    if (!stats.mean_ms) stats.mean_ms = counted.mean_ms;
    if (!stats.memory_bytes) stats.memory_bytes = used.allocated_bytes;
    if (!stats.peak_memory_bytes) stats.peak_memory_bytes = used.peak_allocated_bytes;
    return stats;
}

}  // namespace backplane::core
