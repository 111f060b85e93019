#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// The generator's own node for the second result of `sort`, the positions, with `sort`'s attributes.
inline constexpr std::string_view ranking_name = "ranking";

inline bool is_ranking(const Node& node) {
    return node.op == Op::other && node.other_name == ranking_name;
}

/// Replaces each `sort` with a ranking and a `gather`, after which every node has one result.
void lower_sorts(Graph& graph);

}  // namespace backplane::codegen
