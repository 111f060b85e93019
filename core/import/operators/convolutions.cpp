#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"
#include "import/operators/window.hpp"

namespace backplane::core::lowering {
namespace {

Shape filter_window(NodeContext& node, Tensor filter) {
    Shape sizes = filter.dims(2);
    if (node.attribute("kernel_shape") == nullptr) return sizes;
    const Integers declared = node.integers("kernel_shape");
    expect(declared.size() == sizes.size(), "attribute 'kernel_shape' does not match the filter ",
           filter.type());
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        node.require_equal(declared[axis], sizes[axis], "an entry of 'kernel_shape'");
    }
    return sizes;
}

Tensor convolution(Tensor x, Tensor filter, std::optional<Tensor> bias, const Window& window,
                   std::int64_t groups) {
    Attributes attributes = window.attributes();
    attributes.emplace("groups", groups);
    return apply(Op::convolution, bias ? Tensors{x, filter, *bias} : Tensors{x, filter}, attributes);
}

Tensors conv(NodeContext& node) {
    return {convolve(node, node.input(0), node.input(1), node.optional_input(2))};
}

/// Follows each element along `axis` with `stride - 1` zeros.
Tensor spread(Tensor x, std::size_t axis, std::int64_t stride) {
    if (stride == 1) return x;
    const Tensor apart = reshape(x, joined({x.dims(0, axis + 1), {1}, x.dims(axis + 1)}));
    const Tensor padded =
        pad(apart, 0, Shape(apart.rank(), 0), only_at(axis + 1, stride - 1, apart.rank(), 0));
    return reshape(padded, joined({x.dims(0, axis), {x.dim(axis) * stride}, x.dims(axis + 1)}));
}

/// Swaps the inputs and outputs of each group, and mirrors the window.
Tensor transposed_filter(Tensor filter, std::int64_t groups) {
    const Dim inputs = floor_div(filter.dim(0), groups);
    const Tensor grouped = reshape(filter, {groups, inputs, filter.dim(1), product(filter.dims(2))});
    return reshape(flip(transpose(grouped, {0, 2, 1, 3}), 3),
                   joined({{filter.dim(1) * groups, inputs}, filter.dims(2)}));
}

/// A plain convolution over the input with zeros between its elements.
Tensors conv_transpose(NodeContext& node) {
    Tensor x = node.input(0);
    const Tensor filter = node.input(1);
    Window window = read_window(node, x, filter_window(node, filter));
    const std::size_t axes = window.sizes.size();
    const Integers extra = window_attribute(node, "output_padding", axes, 0);
    const Integers asked = node.integers("output_shape", Integers());
    expect(asked.empty() || asked.size() == axes, "attribute 'output_shape' needs one entry for each of the ",
           axes, " spatial axes");
    expect_sizes({asked.begin(), asked.end()});

    for (std::size_t axis = 0; axis < axes; ++axis) {
        const Dim size = x.dim(axis + 2);
        const std::int64_t stride = std::exchange(window.strides[axis], 1);
        const Dim full = ((size - 1) * stride) + window.reach(axis) + extra[axis];
        if (!asked.empty() || window.pads_to_same()) {
            const Dim excess = full - (asked.empty() ? size * stride : asked[axis]);
            window.share_padding(axis, max(excess, 0));
            window.high[axis] = excess - window.low[axis];
        }
        const Dim before = window.reach(axis) - 1 - window.low[axis];
        const Dim after = window.reach(axis) - stride + extra[axis] - window.high[axis];
        window.low[axis] = max(before, 0);
        window.high[axis] = max(after, 0);
        const Dim start = window.low[axis] - before;
        const Dim kept = (size * stride) - start - (window.high[axis] - after);
        x = slice_axis(spread(x, axis + 2, stride), axis + 2, start, kept);
    }
    const std::int64_t groups = node.positive("group", 1);
    return {convolution(x, transposed_filter(filter, groups), node.optional_input(2), window, groups)};
}

Tensors causal_conv(NodeContext& node) {
    const Tensor x = node.input_of_rank(0, 3);
    const Tensor filter = node.input_of_rank(1, 3);
    node.require_equal(filter.dim(0), x.dim(1), "the number of filters");
    const Dim carried = filter.dim(2) - 1;
    const std::optional<Tensor> past = node.optional_input(3);
    if (past) node.require_equal(past->dim(2), carried, "the length of the state");
    const Tensor sequence = past ? concat({*past, x}, 2) : pad(x, 0, {0, 0, carried}, {0, 0, 0});
    const std::optional<Tensor> bias = node.optional_input(2);
    const Window window{filter.dims(2), {1}, {1}, {0}, {0}};
    Tensor y = convolution(widened(sequence), widened(filter), bias ? std::optional(widened(*bias)) : bias,
                           window, fixed(x.dim(1)));
    if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * sigmoid(y);
    return {cast(y, x.element()), slice_axis(sequence, 2, x.dim(2), carried)};
}

/// Interpolates `[batch, group, channel, pixels...]` linearly, with zeros around it. There are coordinates
/// for each spatial axis, and they and the result have four axes.
Tensor interpolated(NodeContext& node, Tensor x, const Tensors& coordinates) {
    const std::size_t axes = coordinates.size();
    const Shape shape = joined({x.dims(0, 3), coordinates[0].dims(3), Shape(axes, 2)});
    Tensors indices;
    Tensor inside = node.scalar(DataType::boolean, 1);
    Tensor weights = scalar_like(x, 1.0);
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const Tensor center = placed(coordinates[axis], 0, shape.size());
        const Tensor tap = floor(center) + placed(cast(node.iota(2), x.element()), 4 + axis, shape.size());
        const Tensor index = cast(tap, DataType::i64);
        indices.push_back(clamp(index, 0, scalar_like(index, x.dim(3 + axis) - 1)));
        inside = inside & equal(index, indices.back());
        weights = weights * (1 - abs(tap - center));
    }
    Integers sources(x.rank(), by_index);
    std::iota(sources.begin(), sources.begin() + 3, 0);
    const Tensor terms = select(inside, gather(x, sources, indices, shape, Indices::unchecked) * weights, 0);
    const Axes taps = axes_between(4, shape.size());
    return squeeze(sum(terms, taps), taps);
}

/// Samples the input at each displaced position of each window, and multiplies the samples by the filter.
Tensors deformable_conv(NodeContext& node) {
    const Tensor x = widened(node.input(0));
    const Tensor filter = widened(node.input(1));
    const Window window = read_window(node, x, filter_window(node, filter));
    const std::size_t axes = window.sizes.size();
    const std::int64_t groups = node.positive("group", 1);
    const std::int64_t offset_groups = node.positive("offset_group", 1);
    node.require_equal(x.dim(1), filter.dim(1) * groups, "the number of channels");
    Shape counts;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const Dim room = window.low[axis] + x.dim(2 + axis) + window.high[axis] - window.reach(axis);
        counts.push_back(floor_div(room, window.strides[axis]) + 1);
    }
    const Dim batch = x.dim(0);
    const Dim taps = product(window.sizes);
    const Shape samples = joined({{batch, offset_groups}, window.sizes, counts});
    const Shape flat{batch, offset_groups, 1, taps * product(counts)};
    const auto per_sample = [&](std::size_t index, std::string_view name, std::int64_t each) {
        const Shape shape = joined({{batch, taps * offset_groups * each}, counts});
        return reshape(with_shape(node, widened(node.input(index)), name, shape),
                       {batch, offset_groups, taps, each, product(counts)});
    };

    const Tensor offsets = per_sample(2, "the offsets", std::ssize(counts));
    Tensors coordinates;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const Tensor offset = reshape(slice_axis(offsets, 3, static_cast<std::int64_t>(axis), 1), samples);
        const auto steps = [&](std::size_t place, std::int64_t step) {
            return cast(positions(offset, place), x.element()) * static_cast<double>(step);
        };
        const Tensor regular =
            steps(2 + axis, window.dilations[axis]) + steps(2 + axes + axis, window.strides[axis]);
        coordinates.push_back(reshape(regular - scalar_like(x, window.low[axis]) + offset, flat));
    }
    const Shape grouped = joined({{batch, offset_groups, floor_div(x.dim(1), offset_groups)}, x.dims(2)});
    Tensor columns = interpolated(node, reshape(x, grouped), coordinates);
    if (node.optional_input(4)) columns = columns * reshape(per_sample(4, "the mask", 1), flat);

    const Dim depth = filter.dim(1) * taps;
    const Tensor sums = matrix_product(reshape(filter, {groups, floor_div(filter.dim(0), groups), depth}),
                                       reshape(columns, {batch, groups, depth, product(counts)}));
    Tensor y = reshape(sums, joined({{batch, filter.dim(0)}, counts}));
    if (const auto bias = node.optional_input(3)) {
        y = y + placed(with_shape(node, widened(*bias), "the bias", {filter.dim(0)}), 1, y.rank());
    }
    return {cast(y, node.input(0).element())};
}

/// Adds each block's elements into a padded image, and crops that.
Tensors columns_to_image(NodeContext& node) {
    const Tensor x = node.input_of_rank(0, 3);
    const Shape block = sizes_in(node.input(2));
    const Shape outer{x.dim(0), floor_div(x.dim(1), product(block))};
    const Tensor image = broadcast(scalar_like(x, 0.0), joined({outer, sizes_in(node.input(1))}));
    const Window window = read_window(node, image, block);
    const Tensor padded = pad(image, 0, joined({{0, 0}, window.low}), joined({{0, 0}, window.high}));

    const std::size_t axes = block.size();
    Shape counts;
    Tensors indices;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        counts.push_back(floor_div(padded.dim(2 + axis) - window.reach(axis), window.strides[axis]) + 1);
        const auto steps = [&](const Dim& count, std::int64_t step, std::size_t place) {
            const Tensor position = node.iota(count);
            return placed(position * scalar_like(position, Dim(step)), place, 2 + (2 * axes));
        };
        indices.push_back(steps(block[axis], window.dilations[axis], 2 + axis) +
                          steps(counts[axis], window.strides[axis], 2 + axes + axis));
    }
    const Tensor blocks = reshape(x, joined({outer, block, counts}));
    Integers sources(image.rank(), by_index);
    std::iota(sources.begin(), sources.begin() + 2, 0);
    const Tensor sums = scatter(padded, sources, indices, blocks, Combiner::add);
    return {slice(sums, joined({{0, 0}, window.low}), Integers(image.rank(), 1), image.shape())};
}

}  // namespace

Tensor convolve(NodeContext& node, Tensor x, Tensor filter, std::optional<Tensor> bias) {
    return convolution(x, filter, bias, sliding_window(node, x, filter_window(node, filter)),
                       node.positive("group", 1));
}

Family convolution_operators() {
    return {
        {"CausalConvWithState", causal_conv}, {"Col2Im", columns_to_image},    {"Conv", conv},
        {"ConvTranspose", conv_transpose},    {"DeformConv", deformable_conv},
    };
}

}  // namespace backplane::core::lowering
