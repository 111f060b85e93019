#include "import/operators/pooling.hpp"

#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"
#include "import/operators/window.hpp"

namespace backplane::core::lowering {
namespace {

struct Pool {
    Window window;
    Shape declared_high;  ///< Without the overhang that `ceil_mode` adds, which is not padding.

    [[nodiscard]] Attributes attributes() const {
        Attributes attributes = window.attributes();
        attributes.emplace("window", fixed(window.sizes));
        return attributes;
    }
};

Pool read_pool(NodeContext& node, Tensor x) {
    Window window = sliding_window(node, x, kernel_shape(node, x));
    refuse_vast_window(x, window.sizes);
    Shape declared_high = window.high;
    // With `auto_pad`, the specification's sizes come out the same whichever way they are rounded.
    if (!node.flag("ceil_mode") || window.auto_pad != "NOTSET") return {window, declared_high};
    for (std::size_t axis = 0; axis < window.sizes.size(); ++axis) {
        const std::int64_t stride = window.strides[axis];
        const Dim end = window.low[axis] + x.dim(axis + 2);
        // No window starts after the input's end.
        const Dim last =
            min(ceil_div(end + window.high[axis] - window.reach(axis), stride), floor_div(end - 1, stride));
        window.high[axis] = max((last * stride) + window.reach(axis) - end, 0);
        declared_high[axis] = min(declared_high[axis], window.high[axis]);
    }
    return {window, declared_high};
}

Tensor average(Tensor x, const Pool& pool, const Shape& counted_low, const Shape& counted_high) {
    Attributes attributes = pool.attributes();
    attributes.emplace("counted_low", counted_low);
    attributes.emplace("counted_high", counted_high);
    return apply(Op::average_pool, {x}, attributes);
}

/// The mean in which all that lies outside `x` counts as zero.
Tensor padded_average(Tensor x, const Pool& pool) {
    return average(x, pool, pool.window.low, pool.window.high);
}

Tensors average_pool(NodeContext& node) {
    return {pooled_average(node, node.input(0))};
}

/// Where in the flattened `x` each of the maxima is first found.
Tensor maximum_positions(NodeContext& node, Tensor x, Tensor maxima, const Window& window) {
    // Each spatial axis becomes two: which window, and where in it.
    const std::size_t rank = (2 * x.rank()) - 2;
    Tensor elements = x;
    Tensor inside = node.scalar(DataType::boolean, 1);
    Tensor flat = placed(reshape(node.iota(x.dim(0) * x.dim(1)), x.dims(0, 2)), 0, rank);
    Shape paired = x.dims(0, 2);
    Axes within;
    for (std::size_t axis = 0; axis < window.sizes.size(); ++axis) {
        const std::size_t first = paired.size();
        const auto number = [&](const Dim& value) { return scalar_like(flat, value); };
        const Tensor starts =
            (node.iota(maxima.dim(axis + 2)) * number(window.strides[axis])) - number(window.low[axis]);
        const Tensor position =
            placed(starts, 0, 2) + (node.iota(window.sizes[axis]) * number(window.dilations[axis]));
        const Tensor nearest = clamp(position, 0, number(x.dim(axis + 2) - 1));
        elements = take(elements, first, nearest, Indices::in_range);
        inside = inside & placed(equal(position, nearest), first, rank);
        flat = (flat * number(x.dim(axis + 2))) + placed(nearest, first, rank);
        paired.insert(paired.end(), {maxima.dim(axis + 2), 1});
        within.push_back(first + 1);
    }
    const Tensor found = inside & (equal(elements, reshape(maxima, paired)) | not_equal(elements, elements));
    const Tensor beyond = scalar_like(flat, x.type().element_count());
    return squeeze(reduce(select(found, flat, beyond), within, Combiner::min), within);
}

/// Renumbers positions in `x` so that its first spatial axis varies fastest.
Tensor column_major(Tensor flat, Tensor x) {
    Tensor spatial = scalar_like(flat, 0.0);
    for (std::size_t axis = x.rank() - 1; axis >= 2; --axis) {
        const Tensor size = scalar_like(flat, x.dim(axis));
        spatial = (spatial * size) + binary(Op::rem, flat, size);
        flat = flat / size;
    }
    return (flat * scalar_like(flat, product(x.dims(2)))) + spatial;
}

Tensors max_pool(NodeContext& node) {
    const Tensor x = node.input(0);
    const Pool pool = read_pool(node, x);
    const bool by_columns = node.flag("storage_order");
    const Tensor maxima = apply(Op::max_pool, {x}, pool.attributes());
    if (!node.wants_output(1)) return {maxima};
    const Tensor flat = maximum_positions(node, x, maxima, pool.window);
    return {maxima, by_columns ? column_major(flat, x) : flat};
}

/// As in ONNX's own cases, the indices count in the shape that the window implies, and a given shape adds
/// zeros to that.
Tensors max_unpool(NodeContext& node) {
    const Tensor x = node.input(0);
    const Window window = read_window(node, x, kernel_shape(node, x));
    Shape shape = x.shape();
    for (std::size_t axis = 0; axis < window.sizes.size(); ++axis) {
        Dim& size = shape[axis + 2];
        size =
            ((size - 1) * window.strides[axis]) + window.reach(axis) - window.low[axis] - window.high[axis];
    }
    expect_sizes(shape);
    const Tensor indices = node.indices(1);
    node.require_equal(indices.type().element_count(), x.type().element_count(), "the number of indices");
    const Tensor zeros = broadcast(scalar_like(x, 0.0), {product(shape)});
    const Tensor y =
        reshape(scatter(zeros, {by_index}, {flattened(indices)}, flattened(x), Combiner::replace), shape);
    if (!node.optional_input(2)) return {y};

    Shape added = dims_in(node.input(2));
    expect(added.size() == y.rank(), "the output shape ", list_text(added), " does not fit ", x.type());
    for (std::size_t axis = 0; axis < y.rank(); ++axis) {
        expect(!provably_less(added[axis], shape[axis]), "the output shape must be at least ",
               list_text(shape));
        added[axis] = added[axis] - shape[axis];
    }
    return {pad(y, 0, Shape(y.rank(), 0), added)};
}

template <typename Sum>
Tensor p_norm(NodeContext& node, Tensor x, const Sum& add_up) {
    const auto p = static_cast<double>(node.positive("p", 2));
    return cast(binary(Op::pow, add_up(binary(Op::pow, abs(widened(x)), p)), 1 / p), x.element());
}

Tensors lp_pool(NodeContext& node) {
    const Tensor x = node.input(0);
    const Pool pool = read_pool(node, x);
    return {p_norm(node, x, [&](Tensor powers) {
        return padded_average(powers, pool) * scalar_like(powers, product(pool.window.sizes));
    })};
}

Axes spatial_axes(Tensor x) {
    expect(x.rank() >= 2, "the input is ", x.type(), ", not [batch, channels, ...]");
    return axes_between(2, x.rank());
}

Tensors global_average_pool(NodeContext& node) {
    return {mean(node.input(0), spatial_axes(node.input(0)))};
}

Tensors global_max_pool(NodeContext& node) {
    return {reduce(node.input(0), spatial_axes(node.input(0)), Combiner::max)};
}

Tensors global_lp_pool(NodeContext& node) {
    return {p_norm(node, node.input(0), [](Tensor powers) { return sum(powers, spatial_axes(powers)); })};
}

/// Divides by a pool of the squares over neighbouring channels.
Tensor local_response_norm(NodeContext& node, Tensor x) {
    const std::int64_t size = node.positive("size");
    const Window channels{.sizes = {size, 1},
                          .strides = {1, 1},
                          .dilations = {1, 1},
                          .low = {(size - 1) / 2, 0},
                          .high = {size / 2, 0}};
    const Tensor squares = reshape(x * x, {x.dim(0), 1, x.dim(1), product(x.dims(2))});
    refuse_vast_window(squares, channels.sizes);
    const Tensor energy = reshape(padded_average(squares, {channels}), x.shape());
    const Tensor base = (energy * node.real("alpha", 0.0001)) + node.real("bias", 1);
    return x / binary(Op::pow, base, node.real("beta", 0.75));
}

}  // namespace

Tensor pooled_average(NodeContext& node, Tensor x) {
    const Pool pool = read_pool(node, x);
    if (node.flag("count_include_pad")) return average(x, pool, pool.window.low, pool.declared_high);
    const Shape none(pool.window.sizes.size(), 0);
    return average(x, pool, none, none);
}

Family pooling_operators() {
    return {
        {"AveragePool", average_pool},
        {"GlobalAveragePool", global_average_pool, 1},
        {"GlobalLpPool", global_lp_pool},
        {"GlobalMaxPool", global_max_pool, 1},
        {"LRN", formula<local_response_norm>},
        {"LpPool", lp_pool},
        {"MaxPool", max_pool},
        {"MaxUnpool", max_unpool},
    };
}

}  // namespace backplane::core::lowering
