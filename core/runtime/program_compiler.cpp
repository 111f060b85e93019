#include "runtime/program_compiler.hpp"

#include "interpreter/reference.hpp"
#include "partition/partition.hpp"
#include "passes/passes.hpp"
#include "passes/storage_types.hpp"
#include "runtime/device_options.hpp"

namespace backplane::core {
namespace {

using Devices = std::vector<std::shared_ptr<Device>>;

std::uint64_t weight_bytes(const SourceModel& source) {
    std::uint64_t bytes = 0;
    for (const auto& [name, tensor] : source.initializers) bytes += tensor.elements->bytes().size();
    return bytes;
}

/// For devices that nobody asked for by name: one that cannot start is passed over.
std::shared_ptr<Device> try_open(Runtime& runtime, const HardwareDevice& device) {
    try {
        return runtime.open(device);
    } catch (const Error& error) {
        runtime.logger().warning("passing over ", device.id, ": ", error.what());
        return nullptr;
    }
}

Devices open_wanted(Runtime& runtime, const std::string& names, std::uint64_t needed_bytes) {
    if (names.empty() || names == "auto") {
        for (const HardwareDevice& device : runtime.registry().automatic_order(needed_bytes)) {
            if (auto opened = try_open(runtime, device)) return {std::move(opened)};
        }
        for (const auto& [plugin, reason] : runtime.registry().unavailable()) {
            runtime.logger().warning(plugin, " is unavailable: ", reason);
        }
        return {};
    }
    Devices devices;
    for (const HardwareDevice& device : runtime.registry().resolve(names, needed_bytes)) {
        devices.push_back(runtime.open(device));
    }
    return devices;
}

std::shared_ptr<Device> open_interpreter(Runtime& runtime) {
    try {
        return runtime.open(runtime.registry().find(reference_plugin_name));
    } catch (const Error& error) {
        runtime.logger().debug("the interpreter cannot serve as the last resort: ", error.what());
        return nullptr;
    }
}

Devices open_host_devices(Runtime& runtime) {
    Devices devices;
    for (const HardwareDevice& device : runtime.registry().automatic_order()) {
        if (device.type != DeviceType::cpu && !device.integrated) continue;
        if (auto opened = try_open(runtime, device); opened && opened->is_on_host())
            devices.push_back(std::move(opened));
    }
    return devices;
}

std::vector<NodePlacement> placements_of(const SourceModel& source, const Partition& divided,
                                         const Devices& devices) {
    std::vector<NodePlacement> placements;
    placements.reserve(source.nodes.size());
    for (const SourceNode& node : source.nodes) {
        NodePlacement& placement = placements.emplace_back(
            NodePlacement{node.name, node.op_type, {}, "folded away or unused: nothing runs for it"});
        const auto found = divided.seats.find({node.name, node.op_type});
        if (found == divided.seats.end()) continue;
        placement.device = devices[found->second.device]->id();
        placement.reason = found->second.reason;
        placement.fallback = found->second.is_fallback;
    }
    return placements;
}

Graph without_computation(Graph graph) {
    const std::set<ValueId> outputs(graph.outputs.begin(), graph.outputs.end());
    std::erase_if(graph.nodes, [&](const Node& node) {
        return node.op != Op::constant || !outputs.contains(node.output());
    });
    graph.nodes.shrink_to_fit();
    return graph;
}

}  // namespace

ProgramCompiler::ProgramCompiler(std::shared_ptr<Runtime> runtime, std::shared_ptr<const SourceModel> source,
                                 const CompileRequest& request)
    : runtime_(std::move(runtime)),
      source_(std::move(source)),
      kernels_(std::make_shared<KernelCompiler>()),
      no_fallback_(request.no_fallback),
      wanted_(open_wanted(*runtime_, request.devices, weight_bytes(*source_))),
      interpreter_(open_interpreter(*runtime_)) {
    kernels_->options = request.options;
    Devices chosen = wanted_;
    std::set<std::string_view> names;
    for (const SourceNode& node : source_->nodes) names.insert(node.name);
    for (const auto& [node, device] : request.pins) {
        if (!names.contains(node))
            fail(ErrorCode::not_found, "cannot pin '", node, "': the model has no such node");
        const auto pinned = runtime_->open(runtime_->registry().resolve(device).front());
        pins_.emplace(node, pinned);
        if (std::ranges::find(chosen, pinned) == chosen.end()) chosen.push_back(pinned);
    }
    expect_options_honoured(request.options, chosen);
}

PartitionRequest ProgramCompiler::line_up(const Devices& fallbacks, Devices& devices) const {
    PartitionRequest request{.no_fallback = no_fallback_};
    devices.clear();
    const auto add = [&](const std::shared_ptr<Device>& device, Candidate::Role role) -> std::size_t {
        if (const auto found = std::ranges::find(devices, device); found != devices.end())
            return found - devices.begin();
        devices.push_back(device);
        request.devices.push_back({device->id(), &device->provider(), role, device->is_on_host(),
                                   device == interpreter_, options_for(*device, kernels_->options)});
        return devices.size() - 1;
    };
    for (const auto& device : wanted_) add(device, Candidate::Role::wanted);
    for (const auto& device : fallbacks) add(device, Candidate::Role::fallback);
    if (interpreter_) add(interpreter_, Candidate::Role::fallback);
    for (const auto& [node, device] : pins_) request.pins.emplace(node, add(device, Candidate::Role::pinned));
    return request;
}

std::shared_ptr<const Program> ProgramCompiler::compile(Graph graph, const CompileTerms& terms) const {
    terms.report("optimising", 0, 1);
    const auto program = std::make_shared<Program>();
    for (const ValueId output : graph.outputs) program->output_types.push_back(graph.type(output));
    graph = optimize(expand_storage_types(std::move(graph)), kernels_->options.optimization_level);

    // Looking for host devices loads every plugin, so it waits until a node turns out to need one.
    terms.report("partitioning", 0, 1);
    Devices devices;
    std::optional<Partition> divided;
    if (interpreter_ || no_fallback_) divided = partition(graph, line_up({}, devices));
    if (!divided ||
        std::ranges::any_of(divided->seats, [](const auto& seat) { return seat.second.is_fallback; })) {
        divided = partition(graph, line_up(open_host_devices(*runtime_), devices));
    }
    graph = {};

    program->placements = placements_of(*source_, *divided, devices);
    program->graph = without_computation(std::move(divided->graph));
    warn_of_fallback(*program);
    const std::size_t total = divided->subgraphs.size();
    for (Subgraph& subgraph : divided->subgraphs) {
        terms.report("compiling", program->stages.size(), total);
        program->stages.emplace_back(devices[subgraph.device], std::move(subgraph), kernels_, terms.services);
    }
    terms.report("compiling", total, total);
    return program;
}

void ProgramCompiler::warn_of_fallback(const Program& program) const {
    const auto first = std::ranges::find(program.placements, true, &NodePlacement::fallback);
    if (first == program.placements.end() || has_warned_.exchange(true)) return;
    runtime_->logger().warning("falling back for ", program.fallback_nodes(), " of ",
                               program.placements.size(), " nodes. The first, ",
                               Origin{first->name, first->op}, ", runs on ", first->device, " (",
                               first->reason, ")");
}

}  // namespace backplane::core
