#include "passes/decompose.hpp"

#include <numbers>

#include "passes/custom_nodes.hpp"
#include "passes/rebuild.hpp"

// Code generators rely on the form of these decompositions. In particular, a window is a `gather` with
// `in_range` whose indices are sums and products of `iota` and scalars, which they read as a strided view.

namespace backplane::core {
namespace {

/// A composite whose operands are values of the graph being built.
struct Composite {
    const Node& node;
    std::vector<ValueId> operands;
    TensorType result;
};

ValueId scalar_like(GraphBuilder& build, ValueId x, double value) {
    return build.scalar(build.element(x), value);
}

/// 16-bit floats are too short for intermediate results: their sums and cubes overflow.
ValueId widen(GraphBuilder& build, ValueId x) {
    const DataType type = build.element(x);
    return type == DataType::f16 || type == DataType::bf16 ? build.cast(x, DataType::f32) : x;
}

Integers axes_from(std::size_t first, std::size_t rank) {
    Integers axes(rank - first);
    std::iota(axes.begin(), axes.end(), static_cast<std::int64_t>(first));
    return axes;
}

Shape join(Shape front, std::span<const Dim> back) {
    front.insert(front.end(), back.begin(), back.end());
    return front;
}

/// The axes that follow the batch and the channels.
Shape spatial(const Shape& shape) {
    return {shape.begin() + 2, shape.end()};
}

ValueId neg(GraphBuilder& build, const Composite& composite) {
    const ValueId x = composite.operands[0];
    // 0 - 0 is 0, but -0 - 0 is -0.
    return build.sub(scalar_like(build, x, -0.0), x);
}

ValueId abs(GraphBuilder& build, const Composite& composite) {
    const ValueId x = composite.operands[0];
    const ValueId zero = scalar_like(build, x, 0);
    // Both zeros take the subtraction, which makes them positive.
    const ValueId flips = build.compare(Comparison::less_equal, x, zero);
    return build.select(flips, build.sub(zero, x), x);
}

ValueId relu(GraphBuilder& build, const Composite& composite) {
    const ValueId x = composite.operands[0];
    return build.pointwise(Op::max, {x, scalar_like(build, x, 0)});
}

ValueId sigmoid(GraphBuilder& build, const Composite& composite) {
    const ValueId x = widen(build, composite.operands[0]);
    const ValueId one = scalar_like(build, x, 1);
    const ValueId decay = build.apply(Op::exp, {build.mul(x, scalar_like(build, x, -1))});
    return build.div(one, build.add(one, decay));
}

ValueId gelu(GraphBuilder& build, const Composite& composite) {
    const ValueId x = widen(build, composite.operands[0]);
    const auto scaled = [&](ValueId value, double by) { return build.mul(value, scalar_like(build, x, by)); };
    ValueId curve = 0;
    if (composite.node.integer("approximate") != 0) {
        const ValueId cubic = build.add(x, scaled(build.mul(build.mul(x, x), x), 0.044715));
        curve = build.apply(Op::tanh, {scaled(cubic, std::sqrt(2 / std::numbers::pi))});
    } else {
        curve = build.apply(Op::erf, {scaled(x, 1 / std::numbers::sqrt2)});
    }
    // Halving first keeps the largest numbers finite.
    return build.mul(x, scaled(build.add(curve, scalar_like(build, x, 1)), 0.5));
}

ValueId softmax(GraphBuilder& build, const Composite& composite) {
    const ValueId x = widen(build, composite.operands[0]);
    const Integers axes{composite.node.integer("axis")};
    const ValueId powers = build.apply(Op::exp, {build.sub(x, build.reduce(x, axes, Combiner::max))});
    return build.mul(powers, build.div(scalar_like(build, x, 1), build.reduce(powers, axes, Combiner::add)));
}

ValueId layer_norm(GraphBuilder& build, const Composite& composite) {
    const ValueId x = widen(build, composite.operands[0]);
    const ValueId scale = widen(build, composite.operands[1]);
    const Integers axes = axes_from(composite.node.integer("axis"), build.rank(x));
    const ValueId count = build.cast(build.dim(product(build.shape(scale))), build.element(x));
    const auto mean = [&](ValueId value) {
        return build.div(build.reduce(value, axes, Combiner::add), count);
    };

    const ValueId centred = build.sub(x, mean(x));
    const ValueId epsilon = scalar_like(build, x, composite.node.real("epsilon"));
    const ValueId deviation = build.apply(Op::sqrt, {build.add(mean(build.mul(centred, centred)), epsilon)});
    const ValueId normalized = build.mul(centred, build.div(scalar_like(build, x, 1), deviation));
    const ValueId scaled = build.mul(normalized, scale);
    return composite.operands.size() > 2 ? build.add(scaled, widen(build, composite.operands[2])) : scaled;
}

ValueId pad_plane(GraphBuilder& build, ValueId x, double fill, const Shape& low, const Shape& high) {
    return build.pad(x, scalar_like(build, x, fill), join({0, 0}, low), join({0, 0}, high));
}

/// Every window of `padded`, as `[batch, channels, outputs..., taps...]`.
ValueId windows_of(GraphBuilder& build, const Composite& composite, ValueId padded, const Shape& taps) {
    const Shape input = build.shape(padded);
    const Shape shape = join(join({input[0], input[1]}, spatial(composite.result.shape)), taps);
    const auto steps_along = [&](std::size_t axis, std::int64_t step) {
        Shape line(shape.size(), 1);
        line[axis] = shape[axis];
        const ValueId positions = build.iota(line, axis);
        return step == 1 ? positions : build.mul(positions, build.dim(step));
    };
    std::vector<ValueId> operands{padded};
    Integers sources{0, 1};
    for (std::size_t i = 0; i < taps.size(); ++i) {
        const ValueId corner = steps_along(2 + i, composite.node.integers("strides")[i]);
        const ValueId tap = steps_along(2 + taps.size() + i, composite.node.integers("dilations")[i]);
        operands.push_back(build.add(corner, tap));
        sources.push_back(-1);
    }
    return build.apply(Op::gather, std::move(operands),
                       {{"sources", sources}, {"shape", shape}, {"in_range", std::int64_t{1}}});
}

ValueId padded_windows(GraphBuilder& build, const Composite& composite, ValueId x, double fill,
                       const Shape& taps) {
    const ValueId padded = pad_plane(build, x, fill, composite.node.dims("low"), composite.node.dims("high"));
    return windows_of(build, composite, padded, taps);
}

/// Reduces the last `taps` axes and drops them.
ValueId reduce_taps(GraphBuilder& build, ValueId windows, std::size_t taps, Combiner combiner) {
    Shape shape = build.shape(windows);
    const Integers axes = axes_from(shape.size() - taps, shape.size());
    shape.resize(shape.size() - taps);
    return build.reshape(build.reduce(windows, axes, combiner), shape);
}

/// With one input channel per group there is no matrix product to speak of.
ValueId convolve_each_channel(GraphBuilder& build, const Composite& composite) {
    const ValueId filter = widen(build, composite.operands[1]);
    const Shape taps = spatial(build.shape(filter));
    ValueId windows = padded_windows(build, composite, widen(build, composite.operands[0]), 0, taps);
    const std::int64_t groups = composite.node.integer("groups");
    Shape channels{groups};
    if (composite.result.shape[1] != groups) {
        channels.push_back(floor_div(composite.result.shape[1], groups));
        const Shape shape = build.shape(windows);
        windows = build.reshape(windows, join({shape[0], groups, 1}, spatial(shape)));
    }
    const ValueId weights = build.reshape(filter, join(join(channels, Shape(taps.size(), 1)), taps));
    return reduce_taps(build, build.mul(windows, weights), taps.size(), Combiner::add);
}

ValueId convolve_as_product(GraphBuilder& build, const Composite& composite) {
    const Shape filter = build.shape(composite.operands[1]);
    const Shape taps = spatial(filter);
    const Dim& batch = composite.result.shape[0];
    const Dim groups = composite.node.integer("groups");
    const Dim positions = product(spatial(composite.result.shape));
    const Dim depth = filter[1] * product(taps);

    // [batch, channels, outputs..., taps...] to [batch, channels, taps..., outputs...]
    Integers order = axes_from(0, 2 + (2 * taps.size()));
    std::rotate(order.begin() + 2, order.end() - std::ssize(taps), order.end());
    const ValueId windows = padded_windows(build, composite, composite.operands[0], 0, taps);
    const ValueId columns = build.reshape(build.transpose(windows, order), {batch, groups, depth, positions});
    const Shape matrices{groups, floor_div(filter[0], groups), depth};
    const ValueId rows =
        build.broadcast(build.reshape(composite.operands[1], matrices), join({batch}, matrices));
    return build.apply(Op::dot, {rows, columns});
}

ValueId convolution(GraphBuilder& build, const Composite& composite) {
    const bool single_channel = build.shape(composite.operands[1])[1] == 1;
    const auto convolve = single_channel ? convolve_each_channel : convolve_as_product;
    const Shape& shape = composite.result.shape;
    const ValueId sums = build.reshape(convolve(build, composite), shape);
    if (composite.operands.size() < 3) return sums;
    const ValueId bias = build.cast(composite.operands[2], build.element(sums));
    return build.add(sums, build.reshape(bias, join({1, shape[1]}, Shape(shape.size() - 2, 1))));
}

Shape taps_of(const Node& pool) {
    const Integers& window = pool.integers("window");
    return {window.begin(), window.end()};
}

ValueId max_pool(GraphBuilder& build, const Composite& composite) {
    const Shape taps = taps_of(composite.node);
    const double least = -std::numeric_limits<double>::infinity();
    const ValueId windows = padded_windows(build, composite, composite.operands[0], least, taps);
    return reduce_taps(build, windows, taps.size(), Combiner::max);
}

/// How many positions count in each window: a scalar if all do, else the window sums of a plane of ones.
ValueId window_counts(GraphBuilder& build, const Composite& composite, DataType type) {
    const Node& node = composite.node;
    const Shape taps = taps_of(node);
    Shape plane = spatial(build.shape(composite.operands[0]));
    Shape low = node.dims("low");
    Shape high = node.dims("high");
    for (std::size_t axis = 0; axis < taps.size(); ++axis) {
        const Dim counted_low = min(low[axis], node.dims("counted_low")[axis]);
        const Dim counted_high = min(high[axis], node.dims("counted_high")[axis]);
        plane[axis] = counted_low + plane[axis] + counted_high;
        low[axis] = low[axis] - counted_low;
        high[axis] = high[axis] - counted_high;
    }
    if (low == Shape(taps.size(), 0) && high == low) return build.cast(build.dim(product(taps)), type);
    const ValueId ones = build.broadcast(build.scalar(type, 1), join({1, 1}, plane));
    const ValueId windows = windows_of(build, composite, pad_plane(build, ones, 0, low, high), taps);
    return reduce_taps(build, windows, taps.size(), Combiner::add);
}

ValueId average_pool(GraphBuilder& build, const Composite& composite) {
    const ValueId x = widen(build, composite.operands[0]);
    const Shape taps = taps_of(composite.node);
    const ValueId windows = padded_windows(build, composite, x, 0, taps);
    const ValueId sums = reduce_taps(build, windows, taps.size(), Combiner::add);
    return build.div(sums, window_counts(build, composite, build.element(x)));
}

struct Decomposition {
    Op op;
    /// May give its result in a wider type than the composite's.
    ValueId (*expand)(GraphBuilder&, const Composite&);
};

constexpr auto decompositions = std::to_array<Decomposition>({
    {Op::neg, neg},
    {Op::abs, abs},
    {Op::relu, relu},
    {Op::sigmoid, sigmoid},
    {Op::gelu, gelu},
    {Op::softmax, softmax},
    {Op::layer_norm, layer_norm},
    {Op::convolution, convolution},
    {Op::max_pool, max_pool},
    {Op::average_pool, average_pool},
});

static_assert(std::ssize(decompositions) ==
                  std::ranges::count(operations, OpClass::composite, &OpInfo::op_class),
              "every composite has a decomposition");

}  // namespace

Graph decompose(const Graph& graph, const std::vector<bool>& selected_nodes) {
    const auto rewrite = [&](FoldingBuilder& builder, std::size_t index,
                             std::span<const ValueId> renamed) -> std::vector<ValueId> {
        const Node& node = graph.nodes[index];
        if (!selected_nodes.at(index)) return {};
        Composite composite{node, {}, graph.type(node.output())};
        for (const ValueId input : node.inputs) composite.operands.push_back(renamed[input]);
        if (has_own_pieces(node)) return append_pieces(builder, node, composite.operands);
        const auto* found = std::ranges::find(decompositions, node.op, &Decomposition::op);
        if (found == decompositions.end()) return {};
        return {builder.cast(found->expand(builder, composite), composite.result.element)};
    };
    return rebuild(graph, Outputs::stay_computed, rewrite);
}

}  // namespace backplane::core
