#include "import/operators/selections.hpp"

#include "import/lowering/repeat.hpp"
#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

// The sizes of these results depend on the data. Each is computed in a tensor of the greatest possible size,
// and cut once the count is known.

namespace backplane::core::lowering {
namespace {

/// `size` copies of `initial`, into which `values` are combined at `targets`.
Tensor collected(const Dim& size, Operand initial, Tensor targets, Operand values, Combiner combiner) {
    return scatter(broadcast(initial.beside(targets), {size}), {by_index}, {targets},
                   broadcast(values.beside(targets), targets.shape()), combiner);
}

/// Undoes a permutation: the result has `values[i]` at `order[i]`.
Tensor put_back(Tensor values, Tensor order) {
    return collected(order.dim(0), 0, order, values, Combiner::replace);
}

Tensor true_positions(NodeContext& node, Tensor mask) {
    return values_where(node, mask, node.iota(mask.type().element_count()));
}

Tensors non_zero(NodeContext& node) {
    const Tensor x = node.input(0);
    const Tensor found = true_positions(node, cast(x, DataType::boolean));
    if (x.rank() == 0) return {broadcast(scalar_like(found, 0.0), {0, found.dim(0)})};
    return {concat(coordinates_of(placed(found, 1, 2), x.shape()), 0)};
}

/// Without the attribute "axis", an operator of this family works on the flattened input.
std::pair<Tensor, std::size_t> input_and_axis(NodeContext& node) {
    const Tensor x = node.input(0);
    if (node.attribute("axis") == nullptr) return {flattened(x), 0};
    return {x, node.axis(x)};
}

Tensors compress(NodeContext& node) {
    const auto [x, axis] = input_and_axis(node);
    const Tensor condition = node.input(1);
    expect(condition.rank() == 1 && condition.element() == DataType::boolean, "the condition is ",
           condition.type(), ", not a list of bool");
    return {take(x, axis, true_positions(node, condition), Indices::unchecked)};
}

/// Sorts stably by each column, from the last to the first.
Tensor lexicographic_order(NodeContext& node, Tensor rows) {
    if (rows.dim(1) == 1) return ascending_order(flattened(rows), 0);
    const Tensor unsorted = node.iota(rows.dim(0));
    if (rows.type().element_count() == 0) return unsorted;
    const Step sort_by_column = [&](Tensor number, const Tensors& state) -> Iteration {
        const Tensor column = take(rows, 1, scalar_like(number, rows.dim(1) - 1) - number, Indices::in_range);
        const Tensor keys = take(column, 0, state[0], Indices::in_range);
        return {{take(state[0], 0, ascending_order(keys, 0), Indices::in_range)}};
    };
    return repeat(rows.dim(1), {unsorted}, sort_by_column).state[0];
}

/// For each row, how many different rows sort before it. As in NumPy, all NaNs are one value.
Tensor ranks_of(NodeContext& node, Tensor rows) {
    const Tensor order = lexicographic_order(node, rows);
    const Tensor sorted = take(rows, 0, order, Indices::in_range);
    const Tensor previous = take(sorted, 0, maximum(positions(order, 0) - 1, 0), Indices::in_range);
    const Tensor differs = not_equal(sorted, previous) & (equal(sorted, sorted) | equal(previous, previous));
    const Tensor steps = cast(flattened(reduce(differs, {1}, Combiner::max)), DataType::i64);
    return put_back(scan(steps, 0, Combiner::add), order);
}

Tensors unique(NodeContext& node) {
    const auto [x, axis] = input_and_axis(node);
    const Dim size = x.dim(axis);
    const Tensor sliced = reshape(x, {product(x.dims(0, axis)), size, product(x.dims(axis + 1))});
    const Tensor rows = reshape(transpose(sliced, {1, 0, 2}), {size, sliced.dim(0) * sliced.dim(2)});
    const Tensor position = node.iota(size);
    const auto first_occurrences = [&](Tensor labels) {
        return collected(size, scalar_like(position, size), labels, position, Combiner::min);
    };
    Tensor labels = ranks_of(node, rows);
    if (!node.flag("sorted", true)) {
        const Tensor renumbered = put_back(position, ascending_order(first_occurrences(labels), 0));
        labels = take(renumbered, 0, labels, Indices::in_range);
    }
    const Tensor counts = collected(size, 0, labels, 1, Combiner::add);
    const Tensors kept = node.keep({sum(minimum(counts, 1), {0}), first_occurrences(labels), labels, counts});
    const Dim distinct = dim_in(kept[0]);
    const Tensor firsts = slice_axis(kept[1], 0, 0, distinct);
    return {take(x, axis, firsts, Indices::in_range), firsts, kept[2], slice_axis(kept[3], 0, 0, distinct)};
}

}  // namespace

Tensor values_where(NodeContext& node, Tensor mask, Tensor values) {
    const Tensor flat = flattened(mask);
    const Tensor ones = cast(flat, DataType::i64);
    // Slot 0 takes the values that are not wanted.
    const Tensor slots = select(flat, scan(ones, 0, Combiner::add), 0);
    const Tensor packed = collected(flat.dim(0) + 1, 0, slots, flattened(values), Combiner::replace);
    const Tensors kept = node.keep({sum(ones, {0}), packed});
    return slice_axis(kept[1], 0, 1, dim_in(kept[0]));
}

Tensors coordinates_of(Tensor flat, const Shape& shape) {
    Tensors coordinates(shape.size(), flat);
    for (std::size_t axis = shape.size(); axis-- > 1;) {
        const Tensor size = scalar_like(flat, shape[axis]);
        coordinates[axis - 1] = coordinates[axis] / size;
        coordinates[axis] = binary(Op::rem, coordinates[axis], size);
    }
    return coordinates;
}

Family selection_operators() {
    return {{"Compress", compress}, {"NonZero", non_zero}, {"Unique", unique}};
}

}  // namespace backplane::core::lowering
