#pragma once

#include <backplane/graph/graph.hpp>

#include "codegen/gpu/target.hpp"

namespace backplane::codegen::gpu {

/// With no more rows than this a product is bound by reading its right operand, and tiles would only idle.
inline constexpr std::int64_t few_rows = 4;

/// Replaces `dot`, `convolution` and `softmax` with staged contractions, attention and reductions.
void lower_products(Graph& graph, const Tuning& tuning);

/// Cuts the rows of reductions and scans into pieces where they are too long and too few to occupy a GPU.
void split_long_rows(Graph& graph);

}  // namespace backplane::codegen::gpu
