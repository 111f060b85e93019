#include "passes/excerpt.hpp"

namespace backplane::core {

Excerpt excerpt(FoldingBuilder& whole, std::span<const ValueId> outputs, std::span<const ValueId> leading,
                const std::function<bool(ValueId)>& is_given) {
    Excerpt part;
    std::unordered_map<ValueId, ValueId> renamed;
    const auto copy_value = [&](ValueId value) {
        const auto copy = static_cast<ValueId>(part.graph.values.size());
        part.graph.values.push_back(whole.graph().values[value]);
        renamed.try_emplace(value, copy);
        return copy;
    };
    const auto add_input = [&](ValueId value) {
        part.inputs.push_back(value);
        part.graph.inputs.push_back(copy_value(value));
    };
    std::ranges::for_each(leading, add_input);

    std::set<const Node*> nodes;  // Their addresses are in the graph's order.
    for (std::vector<ValueId> pending(outputs.rbegin(), outputs.rend()); !pending.empty();) {
        const ValueId value = pending.back();
        pending.pop_back();
        if (renamed.contains(value)) continue;
        const Node* producer = whole.producer(value);
        if (producer == nullptr || is_given(value)) {
            add_input(value);
        } else if (nodes.insert(producer).second) {
            pending.insert(pending.end(), producer->inputs.rbegin(), producer->inputs.rend());
        }
    }
    for (const Node* original : nodes) {
        Node& node = part.graph.nodes.emplace_back(*original);
        for (ValueId& input : node.inputs) input = renamed.at(input);
        for (ValueId& output : node.outputs) output = copy_value(output);
    }
    for (const ValueId output : outputs) part.graph.outputs.push_back(renamed.at(output));
    return part;
}

std::vector<bool> values_after(const Graph& graph, std::span<const ValueId> sources) {
    std::vector<bool> is_after(graph.values.size(), false);
    if (sources.empty()) return is_after;
    const std::set<ValueId> is_source(sources.begin(), sources.end());
    const auto is_reached = [&](ValueId value) { return is_after[value] || is_source.contains(value); };
    const auto is_older = [&](const Node& node) { return node.output() < *is_source.begin(); };
    for (const Node& node :
         std::ranges::subrange(std::ranges::partition_point(graph.nodes, is_older), graph.nodes.end())) {
        if (std::ranges::none_of(node.inputs, is_reached)) continue;
        for (const ValueId output : node.outputs) is_after[output] = true;
    }
    return is_after;
}

}  // namespace backplane::core
