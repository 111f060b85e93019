#pragma once

#include "codegen/cpu/product_builder.hpp"

// Winograd's algorithm computes a square of a 3x3 convolution's outputs with fewer multiplications: it
// evaluates the image and the filter as polynomials at a few points, multiplies there, and interpolates.

namespace backplane::codegen::cpu {

struct WinogradForm;

/// The fastest form for a `convolution` whose filter is a weight; null if that is the direct one.
const WinogradForm* choose_winograd(const Graph& graph, const Node& convolution);

/// The convolution's sums, without its bias.
ValueId convolve_by_winograd(ProductBuilder& build, const Node& convolution, const WinogradForm& form);

}  // namespace backplane::codegen::cpu
