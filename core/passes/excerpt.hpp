#pragma once

#include "passes/folding_builder.hpp"

namespace backplane::core {

/// A part of a graph, as a graph of its own without requirements.
struct Excerpt {
    Graph graph;
    std::vector<ValueId> inputs;  ///< The values of the whole that `graph.inputs` stand for.
};

/// The nodes that compute `outputs`. The inputs are `leading`, and then the values at which the search for
/// those nodes stopped: the inputs of the whole, and all that are `given`.
Excerpt excerpt(FoldingBuilder& whole, std::span<const ValueId> outputs, std::span<const ValueId> leading,
                const std::function<bool(ValueId)>& is_given);

/// For each value, whether it is computed from one of `sources`, in one step or more. The graph's values are
/// in the order of their nodes, as a builder makes them.
std::vector<bool> values_after(const Graph& graph, std::span<const ValueId> sources);

}  // namespace backplane::core
