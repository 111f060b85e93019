#pragma once

#include "import/source_model.hpp"

namespace backplane::core {

/// The positions of the model's nodes, each after those it reads and otherwise as listed.
/// Throws if a tensor is undefined or defined twice, or if nodes form a cycle.
std::vector<std::size_t> topological_order(const SourceModel& model);

}  // namespace backplane::core
