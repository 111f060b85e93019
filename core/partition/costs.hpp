#pragma once

#include <backplane/graph/graph.hpp>

// Costs are in the time that one byte takes to cross between the host and a device. The figures are orders of
// magnitude: they only have to tell a lone activation from a matrix product.

namespace backplane::core {

/// Of computing the node on the host, and so the most that a better device can save.
double host_cost(const Graph& graph, const Node& node);

/// Of one hop: to a device or from it.
double copy_cost(const TensorType& type);

/// The size of a constant, or of the constants in a node's regions.
std::uint64_t weight_bytes(const Node& node);
std::uint64_t weight_bytes(const Graph& graph);

}  // namespace backplane::core
