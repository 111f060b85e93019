#pragma once

#include "import/lowering/node_context.hpp"

namespace backplane::core::lowering {

/// Reads the attributes of AveragePool.
Tensor pooled_average(NodeContext& node, Tensor x);

}  // namespace backplane::core::lowering
