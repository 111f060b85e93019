#include "passes/rebuild.hpp"

#include "passes/custom_nodes.hpp"
#include "passes/passes.hpp"

namespace backplane::core {
namespace {

/// The builder knows no rule for a custom operator, and would not carry quantisation through a rewrite.
bool must_stay(const Graph& graph, const Node& node) {
    const auto is_quantized = [&](ValueId value) { return graph.values[value].quantization.has_value(); };
    return node.op == Op::other || std::ranges::any_of(node.inputs, is_quantized) ||
           std::ranges::any_of(node.outputs, is_quantized);
}

ValueId add_copy(Graph& graph, const Value& value) {
    graph.values.push_back(value);
    return static_cast<ValueId>(graph.values.size() - 1);
}

bool is_computed(const Node* producer) {
    return producer != nullptr && producer->op != Op::constant;
}

void keep_outputs_computed(FoldingBuilder& builder, const Graph& graph) {
    const std::vector<const Node*> producers = producers_of(graph);
    Graph& rebuilt = builder.graph();
    std::set<ValueId> taken;
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
        const Node* original = producers[graph.outputs[i]];
        ValueId& output = rebuilt.outputs[i];
        if (!is_computed(original) ||
            (is_computed(builder.producer(output)) && taken.insert(output).second)) {
            continue;
        }
        const ValueId copy = add_copy(rebuilt, graph.values[graph.outputs[i]]);
        rebuilt.nodes.push_back({.op = Op::reshape,
                                 .inputs = {std::exchange(output, copy)},
                                 .outputs = {copy},
                                 .attributes = {{"shape", rebuilt.shape(copy)}},
                                 .origins = original->origins});
    }
}

}  // namespace

std::vector<ValueId> carry_over(FoldingBuilder& builder, const Graph& graph, Node node,
                                std::span<const ValueId> renamed) {
    const bool stays = must_stay(graph, node);
    for (ValueId& input : node.inputs) input = renamed[input];
    if (!stays) return builder.append(std::move(node));
    std::vector<Value> results;
    results.reserve(node.outputs.size());
    for (const ValueId output : node.outputs) results.push_back(graph.values[output]);
    return append_unchecked(builder.graph(), std::move(node), std::move(results));
}

Graph rebuild(const Graph& graph, Outputs outputs, const Rewrite& rewrite) {
    Graph rebuilt;
    FoldingBuilder builder(rebuilt);
    for (const Dim& requirement : graph.requirements) builder.require_nonnegative(requirement);
    std::vector<ValueId> renamed(graph.values.size());
    for (const ValueId input : graph.inputs) {
        renamed[input] = rebuilt.inputs.emplace_back(add_copy(rebuilt, graph.values[input]));
    }
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        const Node& node = graph.nodes[index];
        builder.set_origins(node.origins);
        std::vector<ValueId> results = rewrite ? rewrite(builder, index, renamed) : std::vector<ValueId>();
        if (results.empty()) results = carry_over(builder, graph, node, renamed);
        for (std::size_t i = 0; i < results.size(); ++i) {
            renamed[node.outputs[i]] = results[i];
            std::string& name = rebuilt.values[results[i]].name;
            if (name.empty()) name = graph.values[node.outputs[i]].name;
        }
    }
    for (const ValueId output : graph.outputs) rebuilt.outputs.push_back(renamed[output]);
    if (outputs == Outputs::stay_computed) keep_outputs_computed(builder, graph);
    return remove_dead_nodes(std::move(rebuilt));
}

}  // namespace backplane::core
