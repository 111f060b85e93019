#pragma once

#include <backplane/record_transport.hpp>
#include <backplane/records.hpp>

// The keys and names under which the records of records.hpp cross a C boundary. They are part of the ABI.

namespace backplane {

constexpr auto names_of(DeviceType) {
    return std::to_array<std::string_view>({"cpu", "gpu", "npu", "tpu", "other"});
}

constexpr auto names_of(DeviceStatus) {
    return std::to_array<std::string_view>({"available", "busy", "error", "not_initialized", "offline"});
}

constexpr auto names_of(Realization) {
    return std::to_array<std::string_view>({"hardware", "software", "stand_in"});
}

constexpr auto names_of(OperationKind) {
    return std::to_array<std::string_view>(
        {"compute", "copy", "wait", "run", "import", "pass", "compile", "cache", "other"});
}

void describe_fields(RecordOf<PowerProfile> auto& power, auto& field) {
    field("idle_watts", power.idle_watts);
    field("peak_watts", power.peak_watts);
    field("tdp_watts", power.tdp_watts);
    field("tops_per_watt", power.tops_per_watt);
}

void describe_fields(RecordOf<HardwareCapability> auto& capability, auto& field) {
    field("vendor", capability.vendor);
    field("model", capability.model);
    field("architecture", capability.architecture);
    field("data_types", capability.data_types);
    field("operations", capability.operations);
    field("memory_bytes", capability.memory_bytes);
    field("peak_tops", capability.peak_tops);
    field("bandwidth_gb_per_s", capability.bandwidth_gb_per_s);
    field("features", capability.features);
    field("power", capability.power);
    field("exact", capability.exact);
    field("deterministic", capability.deterministic);
    field("number_domains", capability.number_domains);
    field("layouts", capability.layouts);
    field("options", capability.options);
    field("precision_losses", capability.precision_losses);
    field("static_shapes_only", capability.static_shapes_only);
    field("allocates_outputs", capability.allocates_outputs);
    field("handles_are_addresses", capability.handles_are_addresses);
    field("largest_baked_weight_bytes", capability.largest_baked_weight_bytes);
}

void describe_fields(RecordOf<Roof> auto& roof, auto& field) {
    field("gflops", roof.gflops);
    field("gb_per_s", roof.gb_per_s);
    field("threads", roof.threads);
}

void describe_fields(RecordOf<HardwareDevice> auto& device, auto& field) {
    field("id", device.id);
    field("index", device.index);
    field("uuid", device.uuid);
    field("pci_address", device.pci_address);
    field("name", device.name);
    field("vendor", device.vendor);
    field("type", device.type);
    field("realization", device.realization);
    field("integrated", device.integrated);
    field("native_api", device.native_api);
    field("free_memory_bytes", device.free_memory_bytes);
    field("driver_version", device.driver_version);
    field("compiler_version", device.compiler_version);
    field("firmware_version", device.firmware_version);
    field("capability", device.capability);
    field("status", device.status);
    field("status_reason", device.status_reason);
    field("roof", device.roof);
}

void describe_fields(RecordOf<ProviderStats> auto& stats, auto& field) {
    field("operations", stats.operations);
    field("mean_ms", stats.mean_ms);
    field("memory_bytes", stats.memory_bytes);
    field("peak_memory_bytes", stats.peak_memory_bytes);
    field("utilization", stats.utilization);
    field("power_watts", stats.power_watts);
    field("energy_joules", stats.energy_joules);
    field("launches", stats.launches);
    field("bytes_to_device", stats.bytes_to_device);
    field("bytes_from_device", stats.bytes_from_device);
}

void describe_fields(RecordOf<KernelStep> auto& step, auto& field) {
    field("name", step.name);
    field("description", step.description);
    field("nodes", step.nodes);
    field("rule", step.rule);
    field("saved_bytes", step.saved_bytes);
    field("saved_bytes_formula", step.saved_bytes_formula);
    field("resources", step.resources);
}

void describe_fields(RecordOf<KernelInfo> auto& kernel, auto& field) {
    field("name", kernel.name);
    field("provider", kernel.provider);
    field("operations", kernel.operations);
    field("inputs", kernel.inputs);
    field("outputs", kernel.outputs);
    field("steps", kernel.steps);
    field("optimization_level", kernel.optimization_level);
    field("code_bytes", kernel.code_bytes);
    field("estimated_memory_bytes", kernel.estimated_memory_bytes);
    field("estimated_ms", kernel.estimated_ms);
    field("compile_ms", kernel.compile_ms);
    field("source", kernel.source);
}

void describe_fields(RecordOf<KernelStats> auto& stats, auto& field) {
    field("runs", stats.runs);
    field("least_ms", stats.least_ms);
    field("mean_ms", stats.mean_ms);
    field("most_ms", stats.most_ms);
}

void describe_fields(RecordOf<MemoryInfo> auto& memory, auto& field) {
    field("total_bytes", memory.total_bytes);
    field("free_bytes", memory.free_bytes);
    field("allocated_bytes", memory.allocated_bytes);
    field("peak_allocated_bytes", memory.peak_allocated_bytes);
    field("bandwidth_gb_per_s", memory.bandwidth_gb_per_s);
}

void describe_fields(RecordOf<OperationProfile> auto& operation, auto& field) {
    field("name", operation.name);
    field("nodes", operation.nodes);
    field("calls", operation.calls);
    field("total_ms", operation.total_ms);
    field("memory_bytes", operation.memory_bytes);
    field("utilization", operation.utilization);
    field("power_watts", operation.power_watts);
    field("energy_joules", operation.energy_joules);
    field("vendor_metrics", operation.vendor_metrics);
    field("kind", operation.kind);
    field("description", operation.description);
    field("flops", operation.flops);
    field("moved_bytes", operation.moved_bytes);
}

void describe_fields(RecordOf<ProfileSummary> auto& summary, auto& field) {
    field("session", summary.session);
    field("total_ms", summary.total_ms);
    field("peak_memory_bytes", summary.peak_memory_bytes);
    field("energy_joules", summary.energy_joules);
    field("operations", summary.operations);
}

void describe_fields(RecordOf<TimelineEvent> auto& event, auto& field) {
    field("name", event.name);
    field("start_ns", event.start_ns);
    field("duration_ns", event.duration_ns);
    field("thread", event.thread);
}

void describe_fields(RecordOf<Timeline> auto& timeline, auto& field) {
    field("events", timeline.events);
    field("dropped_events", timeline.dropped_events);
}

void describe_fields(RecordOf<Telemetry> auto& telemetry, auto& field) {
    field("power_watts", telemetry.power_watts);
    field("energy_joules", telemetry.energy_joules);
    field("temperature_celsius", telemetry.temperature_celsius);
    field("utilization", telemetry.utilization);
    field("busy_seconds", telemetry.busy_seconds);
    field("used_memory_bytes", telemetry.used_memory_bytes);
    field("total_memory_bytes", telemetry.total_memory_bytes);
    field("unknown", telemetry.unknown);
}

void describe_fields(RecordOf<ExportedFiles> auto& exported, auto& field) {
    field("files", exported.files);
}

void describe_fields(RecordOf<Lookup> auto& lookup, auto& field) {
    field("what", lookup.what);
    field("places", lookup.places);
    field("found", lookup.found);
    field("problem", lookup.problem);
    field("advice", lookup.advice);
    field("optional", lookup.optional);
}

}  // namespace backplane
