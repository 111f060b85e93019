#include "runtime/device.hpp"

#include <backplane/boundary.hpp>
#include <backplane/sdk/owned_buffer.hpp>

#include "isolation/isolation.hpp"
#include "plugins/names.hpp"

namespace backplane::core {

Device::Device(HardwareDevice details, std::shared_ptr<CustomHardwareProvider> provider,
               std::shared_ptr<MemoryBudget> budget)
    : details_(std::move(details)),
      provider_(std::move(provider)),
      memory_(provider_->memory()),
      budget_(std::move(budget)),
      is_on_host_(memory_.space() == BP_MEMORY_HOST) {
    details_.capability = provider_->capability();
}

bool Device::computes_on_host() const {
    return is_on_host_ || isolation::is_host_memory_of_a_child(memory_);
}

bool Device::copies_from(const Device& other) const {
    if (plugin_part(id()) != plugin_part(other.id()) || id() == other.id()) return false;
    const std::scoped_lock lock(peers_mutex_);
    if (const auto known = peers_.find(other.id()); known != peers_.end()) return known->second;
    bool are_compatible = false;
    // A device that fails here has its turn to say so when the run needs it.
    const bp_code code = guarded(nullptr, [&] {
        const OwnedBuffer theirs(other.memory(), 0, 1);
        const OwnedBuffer ours(memory_, 0, 1);
        are_compatible = memory_.are_compatible(theirs.get(), ours.get());
    });
    if (code == BP_OK) peers_.emplace(other.id(), are_compatible);
    return are_compatible;
}

HardwareProfiler& Device::profiler() const {
    if (HardwareProfiler* found = provider_->profiler()) return *found;
    fail(ErrorCode::unsupported, id(), " has no profiler");
}

void Device::reset_statistics() {
    provider_->reset_statistics();
    times.reset();
    bytes_received = bytes_sent = 0;
    zero_energy();
}

ProviderStats Device::statistics() const {
    ProviderStats stats = provider_->statistics();
    const KernelStats counted = times.kernel_stats();
    const MemoryInfo used = memory_.info();
    if (!stats.operations) stats.operations = counted.runs;
    if (!stats.mean_ms) stats.mean_ms = counted.mean_ms;
    if (!stats.memory_bytes) stats.memory_bytes = used.allocated_bytes;
    if (!stats.peak_memory_bytes) stats.peak_memory_bytes = used.peak_allocated_bytes;
    const Telemetry sensed = telemetry();
    if (!stats.utilization) stats.utilization = sensed.utilization;
    if (!stats.power_watts) stats.power_watts = sensed.power_watts;
    if (!stats.energy_joules && sensed.energy_joules)
        stats.energy_joules = *sensed.energy_joules - joules_at_reset_;
    stats.bytes_to_device = bytes_received;
    stats.bytes_from_device = bytes_sent;
    return stats;
}

}  // namespace backplane::core
