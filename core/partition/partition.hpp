#pragma once

#include "partition/subgraphs.hpp"

namespace backplane::core {

inline constexpr std::string_view driven_by_the_host = "the host drives control flow and sequences";

/// Where one of the user's nodes runs. If its parts run in several places, this is the least wanted.
struct Seat {
    std::size_t device;
    std::string reason;
    bool is_fallback = false;
};

struct Partition {
    /// The whole graph, whose values the subgraphs name. An output that no subgraph computes is one
    /// of its inputs or constants.
    Graph graph;
    std::vector<Subgraph> subgraphs;  ///< Each reads only earlier ones.
    std::map<Origin, Seat> seats;     ///< Without the nodes for which nothing runs.
    /// The devices that had no room for all of their nodes, each with the reason.
    std::map<std::size_t, std::string> overflows;
};

/// Divides a graph among devices. Throws if a node can run nowhere that the request allows.
Partition partition(const Graph& graph, const PartitionRequest& request);

}  // namespace backplane::core
