#pragma once

#include <backplane/graph/graph.hpp>

#include "codegen/cpu/tuning.hpp"
#include "codegen/tracing_builder.hpp"

namespace backplane::codegen::cpu {

/// Whether a `convolution` node runs in tiles. If not, it must be decomposed.
bool is_tiled_convolution(const Graph& graph, const Node& node, const Tuning& tuning);

/// Replaces each `dot` and `convolution` with a `Contraction` over packed panels, or with a sum of products.
/// The packing is ordinary graph nodes, so for weights it runs once and for activations it can fuse.
/// Returns what the new nodes take for granted about weights.
std::vector<WeightRange> lower_contractions(Graph& graph, const Tuning& tuning);

}  // namespace backplane::codegen::cpu
