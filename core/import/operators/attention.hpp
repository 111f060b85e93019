#pragma once

#include <limits>

#include "import/lowering/node_context.hpp"

// The steps that all kinds of attention share. Heads are `[batch, heads, tokens, size]`, and scores are
// `[batch, heads, queries, keys]`.

namespace backplane::core::lowering {

inline constexpr double masked_out = -std::numeric_limits<double>::infinity();

/// From `[batch, tokens, heads * size]`.
Tensor split_heads(Tensor x, const Dim& heads);
Tensor join_heads(Tensor x);

/// Multiplies each head of `x` by the head of `shared` that its group uses, without repeating that.
Tensor grouped_product(Tensor x, Tensor shared);

/// The attribute "scale".
std::optional<double> given_scale(NodeContext& node);
/// The same, for the operators in which 0 stands for its absence.
std::optional<double> nonzero_scale(NodeContext& node);
/// `widened`, and times `scale` or else over the root of the size of a head.
Tensor scaled_queries(Tensor queries, std::optional<double> scale);
/// In the type of the `scaled_queries`.
Tensor attention_scores(Tensor queries, Tensor keys, std::optional<double> scale);
/// Applies the attribute "softcap".
Tensor soft_capped(NodeContext& node, Tensor scores);
/// The attribute "softmax_precision", or else the type of the scores.
DataType softmax_precision(NodeContext& node, Tensor scores);
Tensor softmax_over_keys(Tensor scores);
/// In the type of the weights.
Tensor weighted_values(Tensor weights, Tensor values);

/// Turns pairs of the first elements of each head by angles whose tables are `[batch, tokens, pairs]`.
Tensor rotated(Tensor heads, Tensor cosines, Tensor sines, bool interleaved);

/// com.microsoft's GroupQueryAttention.
Tensors group_query_attention(NodeContext& node);

}  // namespace backplane::core::lowering
