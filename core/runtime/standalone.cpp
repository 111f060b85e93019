#include "runtime/standalone.hpp"

#include <backplane/graph/builder.hpp>

#include "import/messages.hpp"
#include "partition/assignment.hpp"
#include "passes/passes.hpp"
#include "passes/storage_types.hpp"
#include "plugins/names.hpp"
#include "runtime/device_options.hpp"

namespace backplane::core {
namespace {

[[noreturn]] void refuse(const auto&... reason) {
    fail(ErrorCode::unsupported, "the model cannot be exported, since ", reason...);
}

Substitution fixed_sizes(const SourceModel& source, const std::map<std::string, SizeRange>& ranges) {
    Substitution fixed;
    for (const auto& [symbol, range] : ranges) {
        expect_input_symbol(source.inputs, symbol);
        if (range.first < 0 || range.last != range.first)
            fail(ErrorCode::invalid_argument, "an exported model takes all sizes of '", symbol,
                 "', or else one");
        fixed.emplace(symbol, range.first);
    }
    return fixed;
}

/// No host will be there to do anything between two graphs.
Piece lower_whole(const Scope& scope, const Substitution& fixed) try {
    if (!scope.carried.empty()) refuse("it carries state between runs");
    Piece piece = lower(scope, {.symbols = fixed});
    if (piece.random_state) refuse("it draws random numbers");
    if (!piece.steps.empty()) refuse(piece.steps.front().origin, " needs the host");
    if (piece.next && !piece.next->nodes.empty())
        refuse("the sizes at ", origin_of(*piece.next->nodes.front()), " depend on its data");
    if (!piece.is_whole()) refuse("it has a sequence or an optional");
    return piece;
} catch (const NeedsSpecialization& need) {
    refuse("it depends on a run: ", need.what());
}

/// A host would pack and unpack such tensors.
void expect_whole_bytes(const Graph& graph) {
    for (const std::vector<ValueId>* ports : {&graph.inputs, &graph.outputs}) {
        for (const ValueId port : *ports) {
            if (info(graph.type(port).element).bits % 8 != 0)
                refuse("an input or an output is ", graph.type(port),
                       ", whose elements are narrower than a byte");
        }
    }
}

Graph in_terms_of(const Graph& graph, const Candidate& target) try {
    return remove_dead_nodes(assign_devices(graph, {.devices = {target}}, {}).graph);
} catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    refuse("no host will be there, and ", error.what());
}

/// Gives the ports the user's names, and each output a node of its own, as in any subgraph.
void name_ports(Graph& graph, const std::vector<SlotId>& inputs, const SourceModel& source) {
    std::set<ValueId> taken(graph.inputs.begin(), graph.inputs.end());
    for (const Node& node : graph.nodes) {
        if (node.op == Op::constant) taken.insert(node.output());
    }
    GraphBuilder build(graph);
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
        ValueId output = graph.outputs[i];
        if (!taken.insert(output).second)
            output = build.apply(Op::reshape, {output}, {{"shape", build.shape(output)}});
        graph.outputs[i] = output;
        graph.values[output].name = source.outputs.at(i).name;
    }
    for (std::size_t i = 0; i < graph.inputs.size(); ++i)
        graph.values[graph.inputs[i]].name = source.inputs.at(inputs.at(i)).name;
}

}  // namespace

ExportedFiles export_model(Runtime& runtime, const Model& model, const TargetRequest& request,
                           const CompileTerms& terms) {
    if (!runtime.registry().exports(plugin_part(request.target))) return {};
    const std::shared_ptr<Device> target = request.open_compiler(runtime);
    expect_options_honoured(request.options, {&target, 1});
    const Model linked = model.link(runtime.operators());
    const SourceModel& source = *linked.scope()->model;

    terms.report("optimising", 0, 1);
    Piece piece = lower_whole(*linked.scope(), fixed_sizes(source, request.ranges));
    expect_whole_bytes(piece.graph);
    Graph graph = optimize(expand_storage_types(std::move(piece.graph)), request.options.optimization_level);
    const Candidate only{.id = request.target, .provider = &target->provider(), .options = request.options};
    graph = in_terms_of(graph, only);
    name_ports(graph, piece.inputs, source);
    if (target->capability().static_shapes_only && !symbols_of(graph).empty())
        refuse(request.target, " needs the sizes of ", list_text(symbols_of(graph)));

    terms.report("compiling", 0, 1);
    return target->provider().compile(graph, request.options, terms.services)->export_files();
}

}  // namespace backplane::core
