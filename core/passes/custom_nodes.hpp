#pragma once

#include "passes/folding_builder.hpp"

// The nodes of custom operators. No rule of ours gives their types, and their one region, if they have any,
// is their decomposition.

namespace backplane::core {

inline bool has_own_pieces(const Node& node) {
    return node.op == Op::other && !node.regions.empty();
}

/// The text attribute that names the fusion rule which made a node.
inline constexpr std::string_view rule_attribute = "backplane.rule";

/// Empty unless a rule made the node.
std::string_view rule_of(const Node& node);

/// Adds a node as it is, with new outputs that are copies of `results`.
std::vector<ValueId> append_unchecked(Graph& graph, Node node, std::vector<Value> results);

/// Appends the decomposition of `node`, and gives its results. Origins that none of the pieces has go to all.
std::vector<ValueId> append_pieces(FoldingBuilder& builder, const Node& node,
                                   std::span<const ValueId> operands);

}  // namespace backplane::core
