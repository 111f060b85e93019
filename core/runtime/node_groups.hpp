#pragma once

#include <backplane/api/support_records.hpp>

#include "import/source_model.hpp"

namespace backplane::core {

/// The names that one of a host's nodes reads, in its bodies too, and those that it gives.
struct Wiring {
    std::set<std::string> reads;
    std::set<std::string> gives;
};

/// Gathers the supported nodes into few groups, so that no path leaves a group and comes back. Each node
/// comes after those that it reads.
std::vector<NodeGroup> group_supported(const std::vector<NodeSupport>& nodes,
                                       const std::vector<Wiring>& wiring, const SourceGraph& graph);

}  // namespace backplane::core
