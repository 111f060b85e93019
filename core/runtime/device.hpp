#pragma once

#include <mutex>

#include <backplane/sdk/provider.hpp>
#include <backplane/sdk/run_statistics.hpp>

#include "profiler/profiler.hpp"
#include "runtime/memory_budget.hpp"
#include "support/fork.hpp"

namespace backplane::core {

/// A started device. Whatever came from its provider holds on to it.
class Device final : public ProfiledDevice, public std::enable_shared_from_this<Device> {
public:
    Device(HardwareDevice details, std::shared_ptr<CustomHardwareProvider> provider,
           std::shared_ptr<MemoryBudget> budget = nullptr);

    [[nodiscard]] const HardwareDevice& details() const override { return details_; }
    [[nodiscard]] const std::string& id() const { return details_.id; }
    [[nodiscard]] const HardwareCapability& capability() const { return details_.capability; }
    [[nodiscard]] CustomHardwareProvider& provider() const { return *provider_; }
    [[nodiscard]] DeviceMemory& memory() const override { return memory_; }
    /// Null if its memory has no cap.
    [[nodiscard]] MemoryBudget* budget() const { return budget_.get(); }
    [[nodiscard]] bool is_on_host() const { return is_on_host_; }
    /// Also true for one that is isolated, and so needs its tensors copied into shared memory.
    [[nodiscard]] bool computes_on_host() const;
    /// Whether its `copy_between` takes the buffers of another device. Neither is on the host.
    [[nodiscard]] bool copies_from(const Device& other) const;
    /// Throws if the provider has none.
    [[nodiscard]] HardwareProfiler& profiler() const;
    [[nodiscard]] HardwareProfiler* own_profiler() const override { return provider_->profiler(); }
    [[nodiscard]] Telemetry telemetry() const override { return sensors ? sensors() : Telemetry(); }
    /// The provider's figures, completed with the host's.
    [[nodiscard]] ProviderStats statistics() const;
    void reset_statistics();
    /// The energy in its statistics counts from now on.
    void zero_energy() { joules_at_reset_ = telemetry().energy_joules.value_or(0); }

    void expect_same_process() const {
        if (starter) starter->expect_same_process(id());
    }

    std::optional<ProcessMark> starter;  ///< Unless it survives a fork.
    /// A runtime sets these two for the devices that it opens.
    std::function<Telemetry()> sensors;
    std::shared_ptr<HostTimerProfiler> host_log;
    RunStatistics times;
    std::atomic<std::uint64_t> kernels_made = 0;
    mutable std::atomic<std::uint64_t> bytes_received = 0;
    mutable std::atomic<std::uint64_t> bytes_sent = 0;

private:
    HardwareDevice details_;
    std::shared_ptr<CustomHardwareProvider> provider_;
    DeviceMemory& memory_;
    std::shared_ptr<MemoryBudget> budget_;
    bool is_on_host_;
    std::atomic<double> joules_at_reset_ = 0;
    mutable std::mutex peers_mutex_;
    mutable std::map<std::string, bool> peers_;  ///< By id: those that it was asked about.
};

/// Whose memory a buffer is in. Null is the host's, which all devices that compute there share.
using Place = const Device*;

inline Place place_of(const Device* device) {
    return device == nullptr || device->is_on_host() ? nullptr : device;
}

}  // namespace backplane::core
