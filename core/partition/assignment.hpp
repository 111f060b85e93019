#pragma once

#include "partition/request.hpp"

namespace backplane::core {

/// What was decided for one node of the graph as it was given, and so for all of its pieces.
struct Verdict {
    std::optional<std::size_t> device;
    std::optional<std::size_t> pin;
    bool is_shape_arithmetic = false;
    bool is_control_flow = false;
    bool is_custom = false;
    std::vector<bool> accepted_by;  ///< By device.
    std::string objections;         ///< Those of the devices that were asked first.
};

/// Objections that were raised against whole groups, by node of the given graph and device.
using Refusals = std::map<std::pair<std::size_t, std::size_t>, std::string>;

struct Assignment {
    Graph graph;                       ///< With the composites decomposed that their devices asked for.
    std::vector<Verdict> verdicts;     ///< By node of the given graph.
    std::vector<std::size_t> roots;    ///< For each node of `graph`, the given node that it is a piece of.
    std::vector<std::size_t> devices;  ///< For each node of `graph`. Means nothing for a constant.

    [[nodiscard]] const Verdict& verdict(std::size_t node) const { return verdicts[roots[node]]; }
    /// Whether `device` can have its own copy of `node` instead of receiving the result.
    [[nodiscard]] bool can_duplicate(std::size_t node, std::size_t device) const;
};

/// Gives each node to the first device that takes it, or all of its pieces. Throws if none does.
Assignment assign_devices(const Graph& graph, const PartitionRequest& request, const Refusals& refusals);

/// "node 'name' (Op)", or the operation's name if the node comes from none of the user's.
std::string describe(const Node& node);

}  // namespace backplane::core
