#pragma once

#include "import/lowering/node_context.hpp"

// Where ONNX's conversions to the types that only store numbers differ from a plain `cast`.

namespace backplane::core::lowering {

/// A float beyond the range of such a type becomes the nearest number in it, not an infinity or NaN.
Tensor saturating_cast(Tensor x, DataType to);

/// As Cast does, whose attributes `saturate` and `round_mode` this reads.
Tensor converted(NodeContext& node, Tensor x, DataType to);

Tensor bitcast(Tensor x, DataType to);

/// Splits each u8 along the last axis into fields of 2, 4 or 8 bits, the lowest first, and keeps `count`.
Tensor unpacked(Tensor bytes, std::int64_t bits, const Dim& count);

}  // namespace backplane::core::lowering
