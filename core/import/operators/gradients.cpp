#include <numbers>

#include "import/operators/operators.hpp"

// Each takes the gradient of a result, and then the operands that the result was computed from.

namespace backplane::core::lowering {
namespace {

Tensor operand_like_gradient(NodeContext& node, std::size_t index) {
    const Tensor gradient = node.input(0);
    const Tensor operand = node.input(index);
    expect(is_floating(gradient.element()) && operand.element() == gradient.element(), "the gradient is ",
           gradient.type(), " and input ", index, " is ", operand.type(),
           ", but they must be floats of one type");
    return operand;
}

Tensor gelu_slope(Tensor x, bool approximate) {
    // Beyond this the slope rounds to 0 or 1 in any type, and powers of `x` could overflow.
    constexpr double flat_from = 40;
    constexpr double density_at_zero = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x = clamp(x, -flat_from, flat_from);
    if (!approximate)
        return (0.5 * (1 + apply(Op::erf, {x / std::numbers::sqrt2}))) +
               (density_at_zero * x * exp(-0.5 * x * x));
    constexpr double cubic = 0.044715;
    const Tensor curve = tanh(2 * density_at_zero * x * (1 + (cubic * x * x)));
    return (0.5 * (1 + curve)) + (density_at_zero * x * (1 - (curve * curve)) * (1 + (3 * cubic * x * x)));
}

Tensors gelu_gradient(NodeContext& node) {
    const Tensor x = operand_like_gradient(node, 1);
    const Tensor gradient = with_shape(node, node.input(0), "the gradient", x.shape());
    const bool approximate = node.choice("approximate", {"none", "tanh"}) == "tanh";
    return {cast(widened(gradient) * gelu_slope(widened(x), approximate), x.element())};
}

Tensor transposed(Tensor matrices) {
    Axes order = axes_between(0, matrices.rank());
    std::swap(order[order.size() - 2], order.back());
    return transpose(matrices, order);
}

/// `left` times `right`, summed over the axes along which an operand of the shape `wanted` was broadcast.
Tensor product_like(const Shape& wanted, Tensor left, Tensor right) {
    Axes repeated;
    const Shape batch = common_shape(left.dims(0, left.rank() - 2), right.dims(0, right.rank() - 2));
    const std::size_t missing = batch.size() + 2 - wanted.size();
    for (std::size_t axis = 0; axis < batch.size(); ++axis) {
        if (batch[axis] != 1 && (axis < missing || wanted[axis - missing] == 1)) repeated.push_back(axis);
    }
    if (repeated.empty()) return reshape(matrix_product(left, right), wanted);
    return cast(reshape(sum(matrix_product(widened(left), widened(right)), repeated), wanted),
                left.element());
}

Tensors matmul_gradient(NodeContext& node) {
    const Tensor given_left = operand_like_gradient(node, 1);
    const Tensor given_right = operand_like_gradient(node, 2);
    Tensor gradient =
        with_shape(node, node.input(0), "the gradient", matrix_product(given_left, given_right).shape());
    Tensor left = given_left.rank() == 1 ? placed(given_left, 1, 2) : given_left;
    const Tensor right = given_right.rank() == 1 ? placed(given_right, 0, 2) : given_right;
    // For a layer's weights, the batch is just more rows.
    if (right.rank() == 2)
        left = reshape(left, {product(left.dims(0, left.rank() - 1)), left.dim(left.rank() - 1)});
    const Shape batch = common_shape(left.dims(0, left.rank() - 2), right.dims(0, right.rank() - 2));
    gradient = reshape(gradient, joined({batch, {left.dim(left.rank() - 2), right.dim(right.rank() - 1)}}));
    return {reshape(product_like(left.shape(), gradient, transposed(right)), given_left.shape()),
            reshape(product_like(right.shape(), transposed(left), gradient), given_right.shape())};
}

}  // namespace

Family gradient_operators() {
    return {{"GeluGradient", gelu_gradient, 1, own_domain},
            {"MatMulGradient", matmul_gradient, 1, own_domain}};
}

}  // namespace backplane::core::lowering
