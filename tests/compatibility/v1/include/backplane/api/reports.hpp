#pragma once

#include <backplane/options.hpp>
#include <backplane/record_fields.hpp>

// What the embedding API reports beyond the providers' own records. The keys are part of the ABI.

namespace backplane {

struct PluginRecord {
    std::string name;
    std::string version;
    std::string description;
    std::string path;
};

/// A plugin that gives no device.
struct UnavailableRecord {
    std::string plugin;
    std::string reason;
};

/// One piece of hardware that several plugins reach.
struct Twins {
    std::vector<std::string> ids;  ///< The one that `auto` prefers first.
};

struct Inventory {
    std::vector<HardwareDevice> devices;
    std::vector<PluginRecord> plugins;
    std::vector<UnavailableRecord> unavailable;
    std::vector<Twins> twins;  ///< Among `devices`, which has an entry for each way to the hardware.
};

/// The provider's figures, and those of the device's memory cap if it has one.
struct MemoryReport : MemoryInfo {
    std::optional<std::uint64_t> cap_bytes;
    std::optional<std::uint64_t> counted_bytes;  ///< Towards the cap, with what its twins hold.
};

struct DeviceSettings {
    Settings settings;
};

/// A fixed size, or else an expression over symbols. An input's expression is always one symbol.
struct Dimension {
    std::optional<std::int64_t> size;
    std::string symbol;
};

/// An input or an output. What depends on the values of a run's inputs is absent.
struct Port {
    std::string name;
    std::optional<DataType> element;
    std::optional<std::vector<Dimension>> shape;
    bool sequence = false;  ///< The element and the shape are then those of its tensors.
    bool optional = false;
    bool carried = false;  ///< It is an end of the model's state between runs.
};

struct Signature {
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    bool draws_random_numbers = false;  ///< The same inputs may give other outputs in each run.
};

struct GraphText {
    std::string text;
};

/// Where one of the user's nodes runs, and why there.
struct NodePlacement {
    std::string name;
    std::string op;
    std::string device;  ///< Its id. Empty if nothing runs for the node.
    std::string reason;
    bool fallback = false;
};

struct KernelReport {
    std::string device;
    KernelInfo info;
    KernelStats statistics;
};

/// What came of one registered fusion rule.
struct RuleReport {
    std::string name;
    std::string op;
    std::string pattern;
    std::uint64_t matches = 0;
    std::uint64_t fused = 0;  ///< The matches that a device took whole.
    std::string reason;       ///< Why the first of the others was not taken.
};

/// What one device runs at a stretch.
struct StageReport {
    std::string device;
    std::vector<std::string> nodes;
    /// Most models are one graph, number 0. A body that the host drives is another, and so is what follows a
    /// size that is computed from data.
    std::uint64_t graph = 0;
    std::vector<std::uint64_t> sources;  ///< The positions of the stages whose results it reads.
    bool reads_inputs = false;           ///< Of its graph.
    bool gives_outputs = false;
};

/// A tensor that each run of its graph copies. From one device to another it passes through the host.
struct CopyReport {
    std::string tensor;
    std::string from;  ///< A device's id, or "host".
    std::string to;
    std::uint64_t graph = 0;
    std::optional<std::uint64_t> from_stage;  ///< Absent for an input or a constant.
    std::optional<std::uint64_t> to_stage;    ///< The first that needs it there. Absent for an output.
    std::optional<std::uint64_t> bytes;       ///< For the latest sizes that were planned or warmed up.
    std::string bytes_formula;                ///< Instead, before there are any.
};

struct Explanation {
    std::vector<NodePlacement> nodes;   ///< In the model's order.
    std::vector<KernelReport> kernels;  ///< In the order in which they run.
    std::vector<RuleReport> rules;
    std::vector<StageReport> stages;  ///< Within a graph, in the order in which they run.
    std::vector<CopyReport> copies;   ///< For the latest bindings, or else for tensors on the host.
};

/// What compiling has taken, and what was spared.
struct CompilerStats {
    std::uint64_t compilations = 0;  ///< How often a provider was asked to compile a subgraph.
    std::uint64_t cache_hits = 0;    ///< Kernels that came from the cache, or from a compiled file.
    std::uint64_t cache_misses = 0;  ///< Compilations whose kernels were then kept.
    std::uint64_t passes_run = 0;    ///< Core's own, over whole graphs.
    // Of the compilations.
    std::uint64_t kernels_generated = 0;  ///< Their steps, or one for a kernel that tells of none.
    std::uint64_t code_bytes = 0;         ///< As far as providers report it.
    std::uint64_t code_generation_us = 0;
};

/// The counts are of all the processes that have used the folder.
struct CacheStats : CompilerStats {
    std::string folder;  ///< Empty if kernels are kept only in memory.
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
    std::uint64_t limit_bytes = 0;
    std::uint64_t clears = 0;
    std::uint64_t damaged_entries = 0;
};

struct ModelStats : CompilerStats {
    std::uint64_t fallback_nodes = 0;
    std::vector<KernelReport> kernels;  ///< All that are held, for whichever shapes.
};

void describe_fields(RecordOf<PluginRecord> auto& plugin, auto& field) {
    field("name", plugin.name);
    field("version", plugin.version);
    field("description", plugin.description);
    field("path", plugin.path);
}

void describe_fields(RecordOf<UnavailableRecord> auto& unavailable, auto& field) {
    field("plugin", unavailable.plugin);
    field("reason", unavailable.reason);
}

void describe_fields(RecordOf<Twins> auto& twins, auto& field) {
    field("ids", twins.ids);
}

void describe_fields(RecordOf<Inventory> auto& inventory, auto& field) {
    field("devices", inventory.devices);
    field("plugins", inventory.plugins);
    field("unavailable", inventory.unavailable);
    field("twins", inventory.twins);
}

void describe_fields(RecordOf<MemoryReport> auto& memory, auto& field) {
    constexpr bool is_read_only = std::is_const_v<std::remove_reference_t<decltype(memory)>>;
    describe_fields(static_cast<std::conditional_t<is_read_only, const MemoryInfo, MemoryInfo>&>(memory),
                    field);
    field("cap_bytes", memory.cap_bytes);
    field("counted_bytes", memory.counted_bytes);
}

void describe_fields(RecordOf<DeviceSettings> auto& device, auto& field) {
    field("settings", device.settings);
}

void describe_fields(RecordOf<Dimension> auto& dimension, auto& field) {
    field("size", dimension.size);
    field("symbol", dimension.symbol);
}

void describe_fields(RecordOf<Port> auto& port, auto& field) {
    field("name", port.name);
    field("element", port.element);
    field("shape", port.shape);
    field("sequence", port.sequence);
    field("optional", port.optional);
    field("carried", port.carried);
}

void describe_fields(RecordOf<Signature> auto& signature, auto& field) {
    field("inputs", signature.inputs);
    field("outputs", signature.outputs);
    field("draws_random_numbers", signature.draws_random_numbers);
}

void describe_fields(RecordOf<GraphText> auto& graph, auto& field) {
    field("text", graph.text);
}

void describe_fields(RecordOf<NodePlacement> auto& node, auto& field) {
    field("name", node.name);
    field("op", node.op);
    field("device", node.device);
    field("reason", node.reason);
    field("fallback", node.fallback);
}

void describe_fields(RecordOf<KernelReport> auto& kernel, auto& field) {
    field("device", kernel.device);
    field("info", kernel.info);
    field("statistics", kernel.statistics);
}

void describe_fields(RecordOf<RuleReport> auto& rule, auto& field) {
    field("name", rule.name);
    field("op", rule.op);
    field("pattern", rule.pattern);
    field("matches", rule.matches);
    field("fused", rule.fused);
    field("reason", rule.reason);
}

void describe_fields(RecordOf<StageReport> auto& stage, auto& field) {
    field("device", stage.device);
    field("nodes", stage.nodes);
    field("graph", stage.graph);
    field("sources", stage.sources);
    field("reads_inputs", stage.reads_inputs);
    field("gives_outputs", stage.gives_outputs);
}

void describe_fields(RecordOf<CopyReport> auto& copy, auto& field) {
    field("tensor", copy.tensor);
    field("from", copy.from);
    field("to", copy.to);
    field("graph", copy.graph);
    field("from_stage", copy.from_stage);
    field("to_stage", copy.to_stage);
    field("bytes", copy.bytes);
    field("bytes_formula", copy.bytes_formula);
}

void describe_fields(RecordOf<Explanation> auto& explanation, auto& field) {
    field("nodes", explanation.nodes);
    field("kernels", explanation.kernels);
    field("rules", explanation.rules);
    field("stages", explanation.stages);
    field("copies", explanation.copies);
}

void describe_compiler_fields(auto& stats, auto& field) {
    field("compilations", stats.compilations);
    field("cache_hits", stats.cache_hits);
    field("cache_misses", stats.cache_misses);
    field("passes_run", stats.passes_run);
    field("kernels_generated", stats.kernels_generated);
    field("code_bytes", stats.code_bytes);
    field("code_generation_us", stats.code_generation_us);
}

void describe_fields(RecordOf<CompilerStats> auto& stats, auto& field) {
    describe_compiler_fields(stats, field);
}

void describe_fields(RecordOf<CacheStats> auto& stats, auto& field) {
    field("folder", stats.folder);
    field("entries", stats.entries);
    field("bytes", stats.bytes);
    field("limit_bytes", stats.limit_bytes);
    field("clears", stats.clears);
    field("damaged_entries", stats.damaged_entries);
    describe_compiler_fields(stats, field);
}

void describe_fields(RecordOf<ModelStats> auto& stats, auto& field) {
    describe_compiler_fields(stats, field);
    field("fallback_nodes", stats.fallback_nodes);
    field("kernels", stats.kernels);
}

}  // namespace backplane
