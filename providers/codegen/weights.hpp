#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// By value: whether it is the same in every run, so that computing it costs a run nothing.
inline std::vector<bool> find_weights(const Graph& graph) {
    std::vector<bool> is_weight(graph.values.size(), false);
    for (const Node& node : graph.nodes) {
        is_weight[node.output()] =
            graph.type(node.output()).is_static() &&
            std::ranges::all_of(node.inputs, [&](ValueId input) { return is_weight[input]; });
    }
    return is_weight;
}

}  // namespace backplane::codegen
