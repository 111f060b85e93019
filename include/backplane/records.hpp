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
};

struct ProfileSummary {
    std::string session;
    double total_ms = 0;
    std::optional<std::uint64_t> peak_memory_bytes;
    std::optional<double> energy_joules;
    std::vector<OperationProfile> operations;  ///< The most expensive first.
};

}  // namespace backplane
