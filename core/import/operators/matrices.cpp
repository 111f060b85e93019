#include <cmath>

#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

Tensors matmul(NodeContext& node) {
    return {matrix_product(node.input(0), node.input(1))};
}

Tensor scaled(Tensor x, double factor) {
    if (factor == 1) return x;
    if (!is_floating(x.element()) && (factor != std::trunc(factor) || std::abs(factor) > 0x1p62)) {
        refuse("scaling integers by ", factor);
    }
    return x * (is_floating(x.element()) ? Operand(factor) : scalar_like(x, Dim(std::llround(factor))));
}

Tensors gemm(NodeContext& node) {
    if (node.opset() < 7) node.ignore({"broadcast"});
    const auto matrix = [&](std::size_t index, std::string_view transposed) {
        const Tensor x = node.input_of_rank(index, 2);
        return node.flag(transposed) ? transpose(x, {1, 0}) : x;
    };
    const Tensor result =
        scaled(apply(Op::dot, {matrix(0, "transA"), matrix(1, "transB")}), node.real("alpha", 1));
    const std::optional<Tensor> addend = node.optional_input(2);
    const double beta = node.real("beta", 1);
    if (!addend || beta == 0) return {result};
    return {result + broadcast(scaled(*addend, beta), result.shape())};
}

}  // namespace

Tensor matrix_product(Tensor left, Tensor right) {
    expect(left.rank() > 0 && right.rank() > 0, "cannot multiply ", left.type(), " by ", right.type());
    if (right.rank() == 1) {
        const Tensor column = matrix_product(left, placed(right, 0, 2));
        return squeeze(column, {column.rank() - 1});
    }
    if (left.rank() == 1) {
        const Tensor row = matrix_product(placed(left, 1, 2), right);
        return squeeze(row, {row.rank() - 2});
    }
    const Shape right_batch = right.dims(0, right.rank() - 2);
    const Shape right_matrix = right.dims(right.rank() - 2);
    const Shape batch = common_shape(left.dims(0, left.rank() - 2), right_batch);
    left = broadcast(left, joined({batch, left.dims(left.rank() - 2)}));
    const bool shared = product(right_batch) == 1 && (right_batch.empty() || product(batch) != 1);
    return apply(Op::dot, {left, shared ? reshape(right, right_matrix)
                                        : broadcast(right, joined({batch, right_matrix}))});
}

Family matrix_operators() {
    return {
        {"Gemm", gemm},
        {"MatMul", matmul},
    };
}

}  // namespace backplane::core::lowering
