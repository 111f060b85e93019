#pragma once

#include "import/lowering/node_context.hpp"

namespace backplane::core::lowering {

/// Lists the i64 `values` at which `mask`, of as many elements, is true. How many they are depends on the
/// data, so this uses up the node's `keep`.
Tensor values_where(NodeContext& node, Tensor mask, Tensor values);
/// The coordinates in `shape` of row-major positions, one tensor for each axis.
Tensors coordinates_of(Tensor flat, const Shape& shape);

}  // namespace backplane::core::lowering
