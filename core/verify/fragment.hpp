#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// Ascending indices into `Graph::nodes`, none of a constant.
using NodeSet = std::vector<std::size_t>;

/// Some nodes of a subgraph, with the constants that they read, as a subgraph of their own.
struct Fragment {
    Graph graph;
    /// The values of the whole that `graph.inputs` and `graph.outputs` stand for.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
};

NodeSet computing_nodes(const Graph& graph);

/// The outputs are the results that the rest of `whole` reads, or that are its own outputs.
Fragment cut_fragment(const Graph& whole, const NodeSet& nodes);

}  // namespace backplane::core
