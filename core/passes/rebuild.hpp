#pragma once

#include "passes/folding_builder.hpp"

namespace backplane::core {

/// Builds the replacements for the outputs of the node at `index`, or gives nothing to keep the node.
/// `renamed` maps the old graph's values, up to that node, to the new graph's.
using Rewrite = std::function<std::vector<ValueId>(FoldingBuilder& builder, std::size_t index,
                                                   std::span<const ValueId> renamed)>;

enum class Outputs : std::uint8_t {
    may_fold,
    /// An output that had a node of its own, other than a constant, gets a copying node if it loses it.
    stay_computed,
};

/// Appends one node of `graph`, whose operands are `renamed` in the builder's, and gives its outputs there.
std::vector<ValueId> carry_over(FoldingBuilder& builder, const Graph& graph, Node node,
                                std::span<const ValueId> renamed);

/// Appends every node to a new graph through a `FoldingBuilder`, and removes the dead ones.
Graph rebuild(const Graph& graph, Outputs outputs, const Rewrite& rewrite = {});

}  // namespace backplane::core
