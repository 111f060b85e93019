#include "verify/fragment.hpp"

#include "passes/passes.hpp"

namespace backplane::core {

NodeSet computing_nodes(const Graph& graph) {
    NodeSet nodes;
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        if (graph.nodes[index].op != Op::constant) nodes.push_back(index);
    }
    return nodes;
}

Fragment cut_fragment(const Graph& whole, const NodeSet& nodes) {
    std::vector<bool> is_read_outside(whole.values.size(), false);
    for (const ValueId output : whole.outputs) is_read_outside[output] = true;
    for (std::size_t index = 0; index < whole.nodes.size(); ++index) {
        if (std::ranges::binary_search(nodes, index)) continue;
        for (const ValueId input : whole.nodes[index].inputs) is_read_outside[input] = true;
    }

    const std::vector<const Node*> producers = producers_of(whole);
    Graph graph{.values = whole.values, .requirements = whole.requirements};
    std::set<ValueId> present;
    for (const std::size_t index : nodes) {
        const Node& node = whole.nodes[index];
        for (const ValueId input : node.inputs) {
            if (!present.insert(input).second) continue;
            if (producers[input] != nullptr && producers[input]->op == Op::constant) {
                graph.nodes.push_back(*producers[input]);
            } else {
                graph.inputs.push_back(input);
            }
        }
        graph.nodes.push_back(node);
        for (const ValueId output : node.outputs) {
            present.insert(output);
            if (is_read_outside[output]) graph.outputs.push_back(output);
        }
    }
    Fragment fragment{{}, graph.inputs, graph.outputs};
    fragment.graph = remove_dead_nodes(std::move(graph));
    return fragment;
}

}  // namespace backplane::core
