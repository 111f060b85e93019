#pragma once

#include "core/interpreter/running.hpp"

namespace backplane::testing {

/// The names of the graph's operations in order, without its constants.
inline std::string work_of(const Graph& graph) {
    std::string names;
    for (const Node& node : graph.nodes) {
        if (node.op != Op::constant) names += concatenate(names.empty() ? "" : " ", name_of(node));
    }
    return names;
}

inline std::ptrdiff_t count_of(const Graph& graph, Op op) {
    return std::ranges::count(graph.nodes, op, &Node::op);
}

}  // namespace backplane::testing
