#pragma once

#include <backplane/graph/dim_algebra.hpp>
#include <backplane/graph/graph.hpp>

// Each pass numbers values and nodes anew, and keeps the inputs and outputs in their order.

namespace backplane::core {

/// Drops the nodes and values that no output needs. All inputs and requirements stay.
Graph remove_dead_nodes(Graph graph);

/// Replaces symbols and folds what that makes known. Throws if it breaks one of the graph's requirements.
/// An output that had a node of its own, other than a constant, still has: a subgraph stays fit for a
/// provider.
Graph substitute_symbols(const Graph& graph, const Substitution& replacements);

/// Level 0 changes nothing. Level 1 folds, merges common subexpressions and removes dead nodes. Levels 2
/// and 3 also recognise the composites that exporters split up. Afterwards an output may be an input, a
/// constant or the same value as another output. Adds the number of passes to `passes_run`, if given.
Graph optimize(Graph graph, int level, std::uint64_t* passes_run = nullptr);

}  // namespace backplane::core
