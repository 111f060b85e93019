#pragma once

#include "conformance/trial.hpp"
#include "partition/partition.hpp"

namespace backplane::core::conformance {

/// A graph as the host would divide it: in the pieces and the groups that the device asks for.
struct Offer {
    Offer(const Rig& rig, const Graph& graph);

    [[nodiscard]] static bool is_taken(const Subgraph& subgraph) { return subgraph.device == 0; }

    Partition parts;
    /// Why the device declines a node or a group. Absent if it takes them all.
    std::optional<std::string> objection;
};

struct Attempt {
    bool ran = false;
    /// It ran on operands that were not all trivial: an empty tensor decomposes to next to nothing.
    bool computed = false;
    std::string objection;  ///< If it did not run.
};

enum class Demand : std::uint8_t {
    every_node,
    any_node,  ///< The interpreter runs the others.
};

/// Runs a trial in every way that the device may be asked to, and throws if anything is wrong. A symbolic one
/// is compiled once for all of `trial_sizes`, or for each of them if the device takes only fixed shapes.
Attempt attempt(Rig& rig, const Trial& trial, Demand demand = Demand::every_node);

}  // namespace backplane::core::conformance
