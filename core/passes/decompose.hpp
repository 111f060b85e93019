#pragma once

#include <vector>

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// Replaces each composite or custom node whose entry in `selected_nodes` is set with its pieces, which keep
/// its origins. One level: a piece may be a composite itself. Selecting a node without pieces does nothing.
///
/// The graph is folded as it is rebuilt, so values and nodes are numbered anew. Inputs and outputs keep
/// their order, and an output that had a node of its own, other than a constant, still has.
Graph decompose(const Graph& graph, const std::vector<bool>& selected_nodes);

}  // namespace backplane::core
