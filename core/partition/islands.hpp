#pragma once

#include "partition/subgraphs.hpp"

namespace backplane::core {

/// The indices of the groups that lie between host devices' groups, and whose work the host would
/// finish sooner than the copies to their device and back.
std::vector<std::size_t> find_costly_islands(const Assignment& assignment, const std::vector<Group>& groups,
                                             const PartitionRequest& request);

}  // namespace backplane::core
