#pragma once

#include <backplane/record_fields.hpp>

// What `bp_runtime_profile` reports. The keys are part of the ABI.

namespace backplane {

struct ProfiledOperation : OperationProfile {
    std::string device;  ///< Its id, or "host".
    /// Of the time of its list, 0 to 1. Among copies and steps of compiling, a device's own are parts of the
    /// host's, so only the host's count towards that time.
    double share = 0;
    std::optional<double> gflops;
    std::optional<double> gb_per_s;
    /// The time that its work takes at the device's roof, over its own. Tensors in a cache can put it
    /// above 1.
    std::optional<double> of_roof;
};

/// The sensors see the whole device, and so the work of other processes too.
struct DeviceProfile {
    std::string device;
    std::string name;
    Realization realization = Realization::hardware;
    bool timed_by_host = false;  ///< It has no profiler, so its kernels are timed whole.
    double compute_ms = 0;
    std::optional<Roof> roof;
    std::optional<std::uint64_t> peak_memory_bytes;  ///< Of what its provider has allocated.
    std::optional<double> utilization;               ///< The mean, 0 to 1.
    std::optional<double> power_watts;               ///< The mean.
    std::optional<double> energy_joules;
    std::optional<double> temperature_celsius;  ///< The highest.
    /// Why figures are absent, under the keys of `Telemetry::unknown`, "roof" and "operations".
    std::map<std::string, std::string> unknown;
};

/// Each list has the most expensive first.
struct Profile {
    std::string session;
    double wall_ms = 0;  ///< For which it has been running.
    std::uint64_t runs = 0;
    double run_ms = 0;                          ///< Of all those.
    std::vector<ProfiledOperation> operations;  ///< What the devices have computed.
    std::vector<ProfiledOperation> copies;      ///< With the waits for queued work.
    std::vector<ProfiledOperation> compile;     ///< Import, passes, code generation and cache look-ups.
    std::vector<DeviceProfile> devices;         ///< Those that have done any of that.
    std::optional<std::uint64_t> peak_resident_bytes;  ///< Of the process, as far as samples show it.
};

void describe_fields(RecordOf<ProfiledOperation> auto& operation, auto& field) {
    constexpr bool is_read_only = std::is_const_v<std::remove_reference_t<decltype(operation)>>;
    using Base = std::conditional_t<is_read_only, const OperationProfile, OperationProfile>;
    describe_fields(static_cast<Base&>(operation), field);
    field("device", operation.device);
    field("share", operation.share);
    field("gflops", operation.gflops);
    field("gb_per_s", operation.gb_per_s);
    field("of_roof", operation.of_roof);
}

void describe_fields(RecordOf<DeviceProfile> auto& device, auto& field) {
    field("device", device.device);
    field("name", device.name);
    field("realization", device.realization);
    field("timed_by_host", device.timed_by_host);
    field("compute_ms", device.compute_ms);
    field("roof", device.roof);
    field("peak_memory_bytes", device.peak_memory_bytes);
    field("utilization", device.utilization);
    field("power_watts", device.power_watts);
    field("energy_joules", device.energy_joules);
    field("temperature_celsius", device.temperature_celsius);
    field("unknown", device.unknown);
}

void describe_fields(RecordOf<Profile> auto& profile, auto& field) {
    field("session", profile.session);
    field("wall_ms", profile.wall_ms);
    field("runs", profile.runs);
    field("run_ms", profile.run_ms);
    field("operations", profile.operations);
    field("copies", profile.copies);
    field("compile", profile.compile);
    field("devices", profile.devices);
    field("peak_resident_bytes", profile.peak_resident_bytes);
}

}  // namespace backplane
