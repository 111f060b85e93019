#pragma once

#include "import/lowering/node_context.hpp"

// ONNX's operators. Each file of this folder lowers one family, and ends with that family's table.

namespace backplane::core::lowering {

inline constexpr std::int64_t oldest_opset = 6;
inline constexpr std::int64_t newest_opset = 27;

inline constexpr std::string_view microsoft_domain = "com.microsoft";

/// Gives the node's outputs in order. Trailing ones that the node does not want may be left out.
using Lowering = Tensors (*)(NodeContext& node);

struct Operator {
    std::string_view name;
    Lowering lower;
    /// Lower than the default where the operator meant the same in older opsets.
    std::int64_t since = oldest_opset;
    std::string_view domain;  ///< Only the default one has opsets that matter.
    bool is_random = false;
};

using Family = std::vector<Operator>;

Family activation_operators();
Family arithmetic_operators();
Family attention_operators();
Family convolution_operators();
Family detection_operators();
Family einsum_operators();
Family gradient_operators();
Family graph_operators();
Family indexing_operators();
Family linear_algebra_operators();
Family linear_attention_operators();
Family logic_operators();
Family loss_operators();
Family matrix_operators();
Family microsoft_attention_operators();
Family microsoft_layer_operators();
Family microsoft_quantization_operators();
Family movement_operators();
Family ngram_operators();
Family normalization_operators();
Family pooling_operators();
Family preview_operators();
Family quantization_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family resize_operators();
Family sampling_operators();
Family selection_operators();
Family shape_operators();
Family signal_operators();
Family source_operators();

/// A domain and a name in it.
using OperatorName = std::pair<std::string_view, std::string_view>;

/// All that are lowered to tensor operations, whichever their domain.
const std::map<OperatorName, Operator>& onnx_operators();

/// Lowers a node of `own_domain`.
Tensors own_operation(NodeContext& node);

/// Input 1 of a pointwise operator. In opset 6, attributes say how it lines up with input 0.
Tensor second_operand(NodeContext& node);

// Lowerings that serve many operators.

template <Op op>
Tensors unary_primitive(NodeContext& node) {
    return {apply(op, {node.input(0)})};
}

template <Op op>
Tensors binary_primitive(NodeContext& node) {
    return {binary(op, node.input(0), second_operand(node))};
}

/// A pointwise formula of several steps, computed on the `widened` input.
template <Tensor (*compute)(NodeContext& node, Tensor x)>
Tensors formula(NodeContext& node) {
    const Tensor x = node.input(0);
    return {cast(compute(node, widened(x)), x.element())};
}

// What several families share.

/// `x`, which must have `shape`. An error calls it `name`.
Tensor with_shape(NodeContext& node, Tensor x, std::string_view name, const Shape& shape);
/// Keys' interpolation kernel with the coefficient `a`, at distances that are not negative.
Tensor cubic_weights(Tensor distance, double a);
/// NumPy's `matmul`.
Tensor matrix_product(Tensor left, Tensor right);
/// Reads the attributes of Conv.
Tensor convolve(NodeContext& node, Tensor x, Tensor filter, std::optional<Tensor> bias);

}  // namespace backplane::core::lowering
