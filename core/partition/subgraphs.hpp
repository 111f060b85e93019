#pragma once

#include "partition/assignment.hpp"

namespace backplane::core {

/// Nodes of an assignment's graph, in their order there, for one device to run as one kernel.
struct Group {
    std::size_t device;
    std::vector<std::size_t> nodes;
};

/// What one device compiles.
struct Subgraph {
    std::size_t device;
    Graph graph;
    /// The values of the whole graph that `graph.inputs` and `graph.outputs` stand for.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    std::vector<std::size_t> nodes;  ///< Those of the whole graph that `graph.nodes` are copies of.
};

/// By node: broadcasts, and nodes that read no input of the graph however indirectly.
std::vector<bool> nodes_that_can_wait(const Graph& graph);

/// Few groups, each of which reads only earlier ones. Nodes that every reader duplicates are in none.
std::vector<Group> group_nodes(const Assignment& assignment);

/// One subgraph for each group.
std::vector<Subgraph> extract_subgraphs(const Assignment& assignment, const std::vector<Group>& groups);

}  // namespace backplane::core
