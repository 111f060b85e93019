#pragma once

#include "import/lowering/axes.hpp"

// Notation for the primitives that index and order elements, and searches that are made of them.

namespace backplane::core::lowering {

/// In `sources`: the axis of the data is addressed by the next index operand.
inline constexpr std::int64_t by_index = -1;

Tensor gather(Tensor data, const Integers& sources, Tensors indices, const Shape& shape, Indices kind);
Tensor scatter(Tensor data, const Integers& sources, Tensors indices, Tensor updates, Combiner combiner);
Tensor scan(Tensor x, std::size_t axis, Combiner combiner);
/// The positions that the elements come from when they are sorted stably, with NaN greatest.
Tensor ascending_order(Tensor x, std::size_t axis);

/// All elements along one axis.
Tensor flattened(Tensor x);

/// The first or last position of the least or greatest element. As in NumPy, a NaN is both. The axis stays.
Tensor position_of_extreme(Tensor x, std::size_t axis, Combiner extreme, bool last = false);

}  // namespace backplane::core::lowering
