#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <backplane/data_type.hpp>

// What providers report. A figure that was neither measured nor given by a driver is absent.

namespace backplane {

enum class DeviceType : std::uint8_t { cpu, gpu, npu, tpu, other };
enum class DeviceStatus : std::uint8_t { available, busy, error, not_initialized, offline };

/// What executes the work. `auto` picks only real hardware.
enum class Realization : std::uint8_t { hardware, software, stand_in };

struct PowerProfile {
    std::optional<double> idle_watts;
    std::optional<double> peak_watts;
    std::optional<double> tdp_watts;
    std::optional<double> tops_per_watt;
};

struct HardwareCapability {
    std::string vendor;
    std::string model;
    std::string architecture;
    std::vector<DataType> data_types;
    std::vector<std::string> operations;
    std::optional<std::uint64_t> memory_bytes;
    std::optional<double> peak_tops;
    std::optional<double> bandwidth_gb_per_s;
    std::vector<std::string> features;
    PowerProfile power;
    bool exact = false;          ///< Integer results are bit-exact at every width that it takes.
    bool deterministic = false;  ///< The same inputs give the same bits in every run.
    std::vector<std::string> number_domains;
    std::vector<std::string> layouts;
    /// The compilation options that it honours: "precision=fp16" and the like, "flags", "defines",
    /// "include_paths", and the keys of its own. The host passes it no others.
    std::vector<std::string> options;
    std::vector<std::string> precision_losses;
    bool static_shapes_only = false;  ///< The host then compiles a kernel for each set of shapes.
    bool allocates_outputs = false;   ///< See `Execution::outputs`.
    /// A buffer's handle is an address on the device, so two handles can mean the same memory.
    bool handles_are_addresses = false;
    /// A serialised kernel depends on the elements of no larger weight, so the cache need not read those.
    /// If absent, it may depend on all.
    std::optional<std::uint64_t> largest_baked_weight_bytes;
};

/// The most that a device was measured to do in f32.
struct Roof {
    double gflops = 0;
    double gb_per_s = 0;
    std::optional<std::uint64_t> threads;  ///< Of the host, for a device that computes on them.
};

struct HardwareDevice {
    std::string id;  ///< "NAME:INDEX". The host fills it in from the plugin's name and `index`.
    std::uint32_t index = 0;
    std::string uuid;
    std::string pci_address;
    std::string name;
    std::string vendor;
    DeviceType type = DeviceType::other;
    Realization realization = Realization::hardware;
    bool integrated = false;  ///< Shares the host's memory.
    bool native_api = true;   ///< False if reached through an API that many vendors implement.
    std::optional<std::uint64_t> free_memory_bytes;  ///< When it was discovered.
    std::string driver_version;
    std::string firmware_version;
    HardwareCapability capability;
    DeviceStatus status = DeviceStatus::available;
    std::string status_reason;
    std::string compiler_version;  ///< Of one that the plugin opens at run time. The cache is keyed on it.
    std::optional<Roof> roof;      ///< The host fills it in, once the device has been measured.
};

struct ProviderStats {
    std::optional<std::uint64_t> operations;  ///< Kernel executions.
    std::optional<double> mean_ms;
    std::optional<std::uint64_t> memory_bytes;
    std::optional<std::uint64_t> peak_memory_bytes;
    std::optional<double> utilization;  ///< 0 to 1.
    std::optional<double> power_watts;
    std::optional<double> energy_joules;
    std::optional<std::uint64_t> launches;  ///< The dispatches that those executions have queued.
    /// What the host has copied. Weights that a kernel uploads itself are not counted.
    std::optional<std::uint64_t> bytes_to_device;
    std::optional<std::uint64_t> bytes_from_device;
};

/// One of the launches or loop nests that a kernel consists of.
struct KernelStep {
    std::string name;
    std::string description;
    std::vector<std::string> nodes;  ///< The user's nodes that it covers.
    std::string rule;                ///< The fusion rule that made one step of several operations.
    /// The bytes that one run would also write and read if each operation were a step of its own.
    std::optional<std::uint64_t> saved_bytes;
    std::string saved_bytes_formula;  ///< Instead, if that depends on symbols.
    /// What its compiler reports, such as "registers", "shared_bytes" and "spilled_bytes".
    std::map<std::string, std::uint64_t> resources = {};
};

struct KernelInfo {
    std::string name;
    std::string provider;
    std::vector<std::string> operations;
    std::vector<std::string> inputs;  ///< Signatures such as "f32[batch, 384]".
    std::vector<std::string> outputs;
    std::vector<KernelStep> steps;
    std::optional<int> optimization_level;
    std::optional<std::uint64_t> code_bytes;
    std::optional<std::uint64_t> estimated_memory_bytes;
    std::optional<double> estimated_ms;
    std::optional<double> compile_ms;
    std::string source;  ///< Generated code, with the `debug` option.
};

struct KernelStats {
    std::uint64_t runs = 0;
    std::optional<double> least_ms;
    std::optional<double> mean_ms;
    std::optional<double> most_ms;
};

struct MemoryInfo {
    std::optional<std::uint64_t> total_bytes;
    std::optional<std::uint64_t> free_bytes;
    std::optional<std::uint64_t> allocated_bytes;
    std::optional<std::uint64_t> peak_allocated_bytes;
    std::optional<double> bandwidth_gb_per_s;
};

enum class OperationKind : std::uint8_t { compute, copy, wait, run, import, pass, compile, cache, other };

struct OperationProfile {
    std::string name;
    std::vector<std::string> nodes;
    std::uint64_t calls = 0;
    double total_ms = 0;
    std::optional<std::uint64_t> memory_bytes;
    std::optional<double> utilization;
    std::optional<double> power_watts;
    std::optional<double> energy_joules;
    std::map<std::string, double> vendor_metrics;
    OperationKind kind = OperationKind::compute;
    std::string description = {};
    /// These two are of all its calls: multiplications and additions, and the bytes that it cannot do without
    /// reading and writing.
    std::optional<double> flops = {};
    std::optional<double> moved_bytes = {};
};

struct ProfileSummary {
    std::string session;
    double total_ms = 0;
    std::optional<std::uint64_t> peak_memory_bytes;
    std::optional<double> energy_joules;
    std::vector<OperationProfile> operations;  ///< The most expensive first.
};

/// One call of an operation.
struct TimelineEvent {
    std::string name;
    std::int64_t start_ns = 0;  ///< By the host's CLOCK_MONOTONIC, whichever clock gave the duration.
    std::int64_t duration_ns = 0;
    std::int64_t thread = 0;  ///< The calls of one caller have the same.
};

struct Timeline {
    std::vector<TimelineEvent> events;
    std::uint64_t dropped_events = 0;  ///< Those that there was no room for.
};

/// What a device's sensors say now. They see the whole device, and so the work of other processes too.
///
/// The counters may start anywhere, and never wrap. A plugin gives either a rate or its counter, and the host
/// works out the other from successive readings.
struct Telemetry {
    std::optional<double> power_watts;
    std::optional<double> energy_joules;  ///< A counter.
    std::optional<double> temperature_celsius;
    std::optional<double> utilization;   ///< 0 to 1.
    std::optional<double> busy_seconds;  ///< Its counter.
    std::optional<std::uint64_t> used_memory_bytes;
    std::optional<std::uint64_t> total_memory_bytes;
    /// Why figures are absent, under "power", "energy", "temperature", "utilization" and "memory".
    std::map<std::string, std::string> unknown;
};

/// A model in a form that runs without Backplane.
struct ExportedFiles {
    std::map<std::string, std::string>
        files;  ///< From the end of each one's name, such as ".js", to its bytes.
};

/// One thing that was looked for, such as a driver's library.
struct Lookup {
    std::string what;
    std::vector<std::string> places;  ///< In the order in which they were tried.
    std::string found;                ///< Empty if it was not.
    std::string problem;
    std::string advice;
    bool optional = false;  ///< The devices work without it.
};

}  // namespace backplane
