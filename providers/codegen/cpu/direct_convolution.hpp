#pragma once

#include "codegen/cpu/product_builder.hpp"

namespace backplane::codegen::cpu {

/// The sums of a convolution of f32 or i32, without its bias, as a `Contraction` over a view of windows.
/// `image` and `filter` stand for the node's own.
ValueId convolve_directly(ProductBuilder& build, const Node& node, ValueId image, ValueId filter);

/// All axes but the first: those of one image, or of one output channel's filter.
Integers inner_axes(std::size_t rank);

}  // namespace backplane::codegen::cpu
