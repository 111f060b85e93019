#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// How the `gather` and `scatter` primitives address their data.
struct Addressing {
    Integers sources;
    Tensors indices;
    Shape shape;  ///< Of the elements that are read or written.
};

Tensor gathered(Tensor data, const Addressing& addressing) {
    return gather(data, addressing.sources, addressing.indices, addressing.shape, Indices::unchecked);
}

Tensor scattered(NodeContext& node, Tensor data, Tensor updates, const Addressing& addressing,
                 Combiner combiner) {
    expect(updates.rank() == addressing.shape.size(), "the updates are ", updates.type(),
           ", but must have shape ", list_text(addressing.shape));
    for (std::size_t axis = 0; axis < updates.rank(); ++axis) {
        node.require_equal(updates.dim(axis), addressing.shape[axis],
                           concatenate("axis ", axis, " of the updates"));
    }
    return scatter(data, addressing.sources, addressing.indices, updates, combiner);
}

Combiner reduction_of(NodeContext& node) {
    const std::string_view reduction = node.choice("reduction", {"none", "add", "mul", "min", "max"});
    return reduction == "none" ? Combiner::replace : combiner_of({{"combiner", std::string(reduction)}});
}

/// Each index replaces its own position along one axis.
Addressing by_elements(Tensor data, Tensor indices, std::size_t axis) {
    expect(indices.rank() == data.rank(), "the indices ", indices.type(), " and the data ", data.type(),
           " differ in rank");
    Integers sources(data.rank());
    std::iota(sources.begin(), sources.end(), 0);
    sources[axis] = by_index;
    return {sources, {indices}, indices.shape()};
}

/// The last axis of `indices` holds coordinates for the axes of `data` that follow the batch axes.
Addressing by_coordinates(NodeContext& node, Tensor data, Tensor indices, std::int64_t batch_axes) {
    expect(batch_axes >= 0 && std::cmp_less(batch_axes, std::min(indices.rank(), data.rank())),
           "the indices ", indices.type(), " do not fit the data ", data.type(), " with ", batch_axes,
           " batch axes");
    const std::size_t last = indices.rank() - 1;
    const std::int64_t depth = fixed(indices.dim(last));
    expect(std::cmp_less_equal(depth, data.rank() - batch_axes), depth, " coordinates are too many for ",
           data.type());
    Addressing addressing{.shape = joined({indices.dims(0, last), data.dims(batch_axes + depth)})};
    for (std::int64_t axis = 0; axis < batch_axes; ++axis) {
        node.require_equal(indices.dim(axis), data.dim(axis), "a batch size of the indices");
        addressing.sources.push_back(axis);
    }
    for (std::int64_t coordinate = 0; coordinate < depth; ++coordinate) {
        const Tensor column = squeeze(slice_axis(indices, last, coordinate, 1), {last});
        addressing.indices.push_back(placed(column, 0, addressing.shape.size()));
        addressing.sources.push_back(by_index);
    }
    for (const std::size_t axis : axes_between(last, addressing.shape.size())) {
        addressing.sources.push_back(static_cast<std::int64_t>(axis));
    }
    return addressing;
}

Tensors gather_slices(NodeContext& node) {
    const Tensor data = node.input(0);
    const Tensor indices = node.indices(1);
    const std::size_t axis = node.axis(data, 0);
    const std::optional<Dim> known = indices.known_dim();
    if (!known || !known->is_constant()) return {take(data, axis, indices, Indices::unchecked)};

    const Dim& index = *known;
    const Dim position = index.offset() < 0 ? index + data.dim(axis) : index;
    expect(!provably_less(position, 0) && !provably_at_most(data.dim(axis), position), "index ", index,
           " is out of range for axis ", axis, " of ", data.type());
    const Shape shape = joined({data.dims(0, axis), indices.shape(), data.dims(axis + 1)});
    return {reshape(slice_axis(data, axis, position, 1), shape)};
}

Tensors gather_elements(NodeContext& node) {
    const Tensor data = node.input(0);
    return {gathered(data, by_elements(data, node.indices(1), node.axis(data, 0)))};
}

Tensors gather_coordinates(NodeContext& node) {
    const Tensor data = node.input(0);
    return {gathered(data, by_coordinates(node, data, node.indices(1), node.integer("batch_dims", 0)))};
}

Tensors scatter_elements(NodeContext& node) {
    const Tensor data = node.input(0);
    const Addressing addressing = by_elements(data, node.indices(1), node.axis(data, 0));
    return {scattered(node, data, node.input(2), addressing, reduction_of(node))};
}

Tensors scatter_coordinates(NodeContext& node) {
    const Tensor data = node.input(0);
    const Addressing addressing = by_coordinates(node, data, node.indices(1), 0);
    return {scattered(node, data, node.input(2), addressing, reduction_of(node))};
}

/// Writes a run of positions into each sequence of a key/value cache.
Tensors tensor_scatter(NodeContext& node) {
    const Tensor cache = node.input(0);
    const Tensor update = node.input(1);
    const std::size_t axis = node.axis(cache, -2);
    expect(axis > 0, "the axis cannot be that of the batch");
    Shape shape = cache.shape();
    shape[axis] = update.dim(axis);
    Tensor targets = positions(update, axis);
    if (node.optional_input(2)) targets = targets + placed(node.indices(2), 0, update.rank());
    if (node.choice("mode", {"linear", "circular"}) == "circular") {
        targets = binary(Op::rem, targets, scalar_like(targets, cache.dim(axis)));
    }
    Addressing addressing = by_elements(cache, targets, axis);
    addressing.shape = shape;
    return {scattered(node, cache, update, addressing, Combiner::replace)};
}

Tensors reverse_sequence(NodeContext& node) {
    const Tensor x = node.input(0);
    const Axes axes = resolve_axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x.rank());
    const Tensor lengths = placed(broadcast(node.indices(1), {x.dim(axes[0])}), axes[0], x.rank());
    const Tensor time = positions(x, axes[1]);
    Addressing addressing = by_elements(x, select(time < lengths, lengths - 1 - time, time), axes[1]);
    addressing.shape = x.shape();
    return {gathered(x, addressing)};
}

Tensors one_hot(NodeContext& node) {
    const Tensor given = cast(node.input(0), DataType::i64);
    const Dim depth = size_in(cast(node.input(1), DataType::i64));
    const Tensor values = reshape(node.input(2), {2});
    const std::size_t axis = resolve_axis(node.integer("axis", -1), given.rank() + 1);
    Tensor indices = reshape(given, joined({given.dims(0, axis), {1}, given.dims(axis)}));
    if (node.opset() >= 11) indices = select(indices < 0, indices + scalar_like(indices, depth), indices);
    const Tensor hot = equal(indices, placed(node.iota(depth), axis, indices.rank()));
    return {select(hot, slice_axis(values, 0, 1, 1), slice_axis(values, 0, 0, 1))};
}

Tensors triangle(NodeContext& node) {
    const Tensor x = node.input(0);
    expect(x.rank() >= 2, "the input is ", x.type(), ", not a matrix");
    const Tensor diagonal = positions(x, x.rank() - 1) - positions(x, x.rank() - 2);
    const Operand edge = node.optional_input(1) ? Operand(as_scalar(node.indices(1))) : 0;
    return {select(node.flag("upper", true) ? diagonal >= edge : diagonal <= edge, x, 0)};
}

}  // namespace

Family indexing_operators() {
    return {
        {"Gather", gather_slices},
        {"GatherElements", gather_elements},
        {"GatherND", gather_coordinates},
        {"OneHot", one_hot},
        {"ReverseSequence", reverse_sequence},
        {"Scatter", scatter_elements},
        {"ScatterElements", scatter_elements},
        {"ScatterND", scatter_coordinates},
        {"TensorScatter", tensor_scatter},
        {"Trilu", triangle},
    };
}

}  // namespace backplane::core::lowering
