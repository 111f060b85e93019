#pragma once

#include "import/source_model.hpp"

namespace backplane::core {

/// Puts each node after those that it or its bodies read, and otherwise keeps the order. Names that none of
/// them defines come from outside. Throws if nodes form a cycle.
std::vector<SourceNode> in_topological_order(std::vector<SourceNode> nodes);

}  // namespace backplane::core
