#pragma once

#include "import/lowering/node_context.hpp"

// Complex numbers are pairs along the last axis. Where that axis has one element, they are real.

namespace backplane::core::lowering {

/// The first `frequencies` terms of the transform of f64 `[..., samples, 1 or 2]`, as `[..., frequencies,
/// 2]`.
Tensor fourier_transform(NodeContext& node, Tensor x, const Dim& frequencies);
Tensor conjugate(Tensor x);

}  // namespace backplane::core::lowering
