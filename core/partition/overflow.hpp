#pragma once

#include "partition/subgraphs.hpp"

namespace backplane::core {

/// The nodes that have to leave the first device whose weights exceed its room, if there is one.
///
/// A node whose own weights are too large leaves alone. Otherwise the device keeps the start of its work, up
/// to the cut that leaves it the most for the fewest bytes copied. Pinned nodes stay.
std::optional<Group> find_overflow(const Assignment& assignment, const PartitionRequest& request);

}  // namespace backplane::core
