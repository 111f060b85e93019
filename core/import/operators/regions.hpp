#pragma once

#include "import/lowering/node_context.hpp"

namespace backplane::core::lowering {

/// RoiAlign and MaxRoiPool.
Tensors region_align(NodeContext& node);
Tensors region_max_pool(NodeContext& node);

}  // namespace backplane::core::lowering
