#include "codegen/ranking.hpp"

#include <numeric>

namespace backplane::codegen {

void lower_sorts(Graph& graph) {
    for (Node& node : std::exchange(graph.nodes, {})) {
        if (node.op != Op::sort) {
            graph.nodes.push_back(std::move(node));
            continue;
        }
        const ValueId keys = node.inputs[0];
        const ValueId positions = node.outputs[1];
        Integers sources(graph.type(keys).rank());
        std::iota(sources.begin(), sources.end(), 0);
        sources[static_cast<std::size_t>(node.integer("axis"))] = -1;
        graph.nodes.push_back({.other_name = std::string(ranking_name),
                               .inputs = {keys},
                               .outputs = {positions},
                               .attributes = node.attributes,
                               .origins = node.origins});
        graph.nodes.push_back(
            {.op = Op::gather,
             .inputs = {keys, positions},
             .outputs = {node.outputs[0]},
             .attributes = {{"sources", sources}, {"shape", graph.shape(keys)}, {"in_range", 1}},
             .origins = node.origins});
    }
}

}  // namespace backplane::codegen
