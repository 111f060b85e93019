#include "import/lowering/repeat.hpp"
#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// One column of Gaussian elimination with partial pivoting. The state is `[batch, n, n]` and the signed
/// product of the pivots so far. Rows and columns before `step` are never read again, so what they hold does
/// not matter.
Iteration eliminate(Tensor step, const Tensors& state) {
    const Tensor matrices = state[0];
    const Dim batch = matrices.dim(0);
    const Dim size = matrices.dim(1);
    const auto column_of = [&](Tensor x) { return take(x, 2, placed(step, 0, 1), Indices::in_range); };
    const Tensor row = positions(matrices, 1);
    const Tensor best =
        position_of_extreme(select(row >= step, abs(column_of(matrices)), -1), 1, Combiner::max);
    const Tensor pivot_row = gather(matrices, {0, by_index, 2}, {best}, {batch, 1, size}, Indices::in_range);
    const Tensor pivot = column_of(pivot_row);
    const Tensor swapped =
        select(equal(row, best), take(matrices, 1, placed(step, 0, 1), Indices::in_range), matrices);
    const Tensor factors = select(equal(pivot, 0), 0, column_of(swapped) / pivot);
    return {{swapped - (factors * pivot_row), state[1] * select(equal(best, step), pivot, -pivot)}};
}

Tensors determinant(NodeContext& node) {
    const Tensor x = node.input(0);
    expect(x.rank() >= 2, "the input is ", x.type(), ", not a matrix");
    const Shape outer = x.dims(0, x.rank() - 2);
    const Dim size = x.dim(x.rank() - 2);
    node.require_equal(x.dim(x.rank() - 1), size, "the number of columns");
    const Tensor matrices = reshape(widened(x), {product(outer), size, size});
    Tensor result = broadcast(scalar_like(matrices, 1.0), {product(outer), 1, 1});
    if (x.type().element_count() != 0) result = repeat(size, {matrices, result}, eliminate).state[1];
    return {cast(reshape(result, outer), x.element())};
}

}  // namespace

Family linear_algebra_operators() {
    return {{"Det", determinant}};
}

}  // namespace backplane::core::lowering
