#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// No axis is this long. Exporters write such numbers to mean "to the end".
constexpr std::int64_t endless = std::int64_t{1} << 48;
/// Older exporters write numbers from about here for the same purpose, though an axis could be longer.
constexpr std::int64_t very_long = 1'000'000'000;

/// A start or end of Slice as a position from `least` to `greatest` on an axis of `size`.
///
/// Clamping symbols leaves expressions that other shapes do not match, so it is assumed away where it
/// rarely matters: for a bound computed from shapes against a fixed size (`table[:tokens]`), and for
/// the first or last element (`x[1:]`, `x[-1:]`). So it is once earlier slices have made the size unwieldy.
Dim slice_bound(NodeContext& node, const Dim& bound, const Dim& size, const Dim& least, const Dim& greatest) {
    const bool from_end = bound != 0 && provably_at_most(bound, 0);
    if (!bound.is_constant()) {
        node.assume_at_most(from_end ? bound : 0, from_end ? -1 : bound);
    } else if (bound.offset() >= endless || bound.offset() <= -endless) {
        return from_end ? min(least, greatest) : greatest;
    } else if (!size.is_constant() && std::abs(bound.offset()) >= very_long) {
        node.assume_at_most(size, very_long - 1);
        return from_end ? least : greatest;
    }
    Dim position = from_end ? bound + size : bound;
    const bool usually_inside = bound.is_constant() ? !size.is_constant() && (std::abs(bound.offset()) <= 1 ||
                                                                              is_larger_than(size, 4))
                                                    : size.is_constant();
    if (!usually_inside || provably_less(greatest, position) || provably_less(position, least))
        return min(max(position, least), greatest);
    node.assume_at_most(least, position);
    node.assume_at_most(position, greatest);
    return position;
}

Tensors slice_ranges(NodeContext& node) {
    const Tensor x = node.input(0);
    const std::optional<Shape> starts = node.list("starts", 1, 10);
    const std::optional<Shape> ends = node.list("ends", 2, 10);
    expect(starts && ends, "the starts or the ends are missing");
    const std::size_t count = starts->size();
    Integers first_axes(count);
    std::iota(first_axes.begin(), first_axes.end(), 0);
    const Axes axes = resolve_axes(node.fixed_list("axes", 3, 10).value_or(first_axes), x.rank());
    const Integers steps = node.fixed_list("steps", 4, 10).value_or(Integers(count, 1));
    expect(ends->size() == count && axes.size() == count && steps.size() == count,
           "the starts, ends, axes and steps differ in length");

    Shape origin(x.rank(), 0);
    Integers strides(x.rank(), 1);
    Shape shape = x.shape();
    for (std::size_t i = 0; i < count; ++i) {
        const std::int64_t step = std::clamp(steps[i], -endless, endless);
        expect(step != 0, "a step is zero");
        const Dim size = x.dim(axes[i]);
        const Dim greatest = step > 0 ? size : size - 1;
        const Dim start = slice_bound(node, (*starts)[i], size, 0, greatest);
        const Dim end = slice_bound(node, (*ends)[i], size, step > 0 ? 0 : -1, greatest);
        const Dim distance = step > 0 ? end - start : start - end;
        // The slice itself requires that a size which may be positive is not negative.
        shape[axes[i]] = provably_at_most(distance, 0) ? 0 : ceil_div(distance, std::abs(step));
        origin[axes[i]] = start;
        strides[axes[i]] = step;
    }
    return {slice(x, origin, strides, shape)};
}

Tensors concatenation(NodeContext& node) {
    return {concat(node.inputs(), node.axis(node.input(0)))};
}

Shape split_sizes(NodeContext& node, const Dim& total) {
    const auto count = static_cast<std::int64_t>(node.output_count());
    expect(count > 0 && node.integer("num_outputs", count) == count, "it has ", count,
           " outputs, which is not the number of parts");
    if (auto sizes = node.list("split", 1, 13); sizes && !sizes->empty()) return *sizes;
    Shape sizes(count, ceil_div(total, count));
    if (node.opset() >= 18) sizes.back() = total - (sizes.front() * (count - 1));
    return sizes;
}

Tensors split(NodeContext& node) {
    const Tensor x = node.input(0);
    const std::size_t axis = node.axis(x, 0);
    const Shape sizes = split_sizes(node, x.dim(axis));
    expect(sizes.size() == node.output_count(), "it has ", sizes.size(), " sizes for ", node.output_count(),
           " outputs");
    expect_sizes(sizes);
    node.require_equal(std::accumulate(sizes.begin(), sizes.end(), Dim(0)), x.dim(axis),
                       "the sum of the parts");
    Tensors parts;
    Dim start = 0;
    for (const Dim& size : sizes) {
        parts.push_back(slice_axis(x, axis, start, size));
        start = start + size;
    }
    return parts;
}

Tensors permute(NodeContext& node) {
    const Tensor x = node.input(0);
    Integers reversed(x.rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return {transpose(x, resolve_axes(node.integers("perm", reversed), x.rank()))};
}

Tensors tile(NodeContext& node) {
    const Tensor x = node.input(0);
    const Shape repeats = sizes_in(node.input(1));
    expect(repeats.size() == x.rank(), "it has ", repeats.size(), " repeats for ", x.type());
    Shape once;
    Shape repeated;
    Shape merged;
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
        once.insert(once.end(), {1, x.dim(axis)});
        repeated.insert(repeated.end(), {repeats[axis], x.dim(axis)});
        merged.push_back(repeats[axis] * x.dim(axis));
    }
    return {reshape(broadcast(reshape(x, once), repeated), merged)};
}

/// Pads one axis with elements of `x` itself.
Tensor extend_axis(NodeContext& node, Tensor x, std::size_t axis, const Dim& low, const Dim& high,
                   std::string_view mode) {
    const Dim size = x.dim(axis);
    expect(size != 0, "an empty axis has nothing to pad with");
    node.assume_at_most(1, size);
    const Tensor steps = node.iota(low + size + high);
    const auto number = [&](const Dim& value) { return scalar_like(steps, value); };
    const Tensor position = steps - number(low);
    const auto wrapped = [&](const Dim& period) {
        return binary(Op::rem, binary(Op::rem, position, number(period)) + number(period), number(period));
    };
    if (mode == "edge") return take(x, axis, clamp(position, 0, number(size - 1)), Indices::in_range);
    if (mode == "wrap") return take(x, axis, wrapped(size), Indices::in_range);
    const Tensor phase = wrapped((size - 1) * 2);
    return take(x, axis, minimum(phase, number((size - 1) * 2) - phase), Indices::in_range);
}

Tensors padding(NodeContext& node) {
    Tensor x = node.input(0);
    const std::optional<Shape> amounts = node.list("pads", 1, 11);
    const std::optional<Tensor> listed = node.optional_input(3);
    const Axes axes = listed ? resolve_axes(integers_in(*listed), x.rank()) : axes_between(0, x.rank());
    expect(amounts && amounts->size() == 2 * axes.size(), "it needs ", 2 * axes.size(), " pads");
    Shape low(x.rank(), 0);
    Shape high(x.rank(), 0);
    for (std::size_t i = 0; i < axes.size(); ++i) {
        low[axes[i]] = (*amounts)[i];
        high[axes[i]] = (*amounts)[axes.size() + i];
    }
    const std::optional<Tensor> given = node.optional_input(2);
    const double otherwise = node.opset() < 11 ? node.real("value", 0) : 0;
    const std::string_view mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
    if (mode == "constant") return {pad(x, given ? Operand(as_scalar(*given)) : otherwise, low, high)};

    for (const std::size_t axis : axes) {
        const Dim before = max(low[axis], 0);
        const Dim after = max(high[axis], 0);
        const Dim start = before - low[axis];
        x = slice_axis(x, axis, start, x.dim(axis) - start - (after - high[axis]));
        if (before != 0 || after != 0) x = extend_axis(node, x, axis, before, after, mode);
    }
    return {x};
}

Tensors center_crop_pad(NodeContext& node) {
    const Tensor x = node.input(0);
    const Shape sizes = sizes_in(node.input(1));
    const Axes axes =
        node.attribute("axes") ? resolve_axes(node.integers("axes"), x.rank()) : axes_between(0, x.rank());
    expect(sizes.size() == axes.size(), "it has ", sizes.size(), " sizes for ", axes.size(), " axes");
    Shape low(x.rank(), 0);
    Shape high(x.rank(), 0);
    for (std::size_t i = 0; i < axes.size(); ++i) {
        const std::int64_t growth = fixed(sizes[i] - x.dim(axes[i]));
        low[axes[i]] = growth / 2;
        high[axes[i]] = growth - (growth / 2);
    }
    return {pad(x, 0, low, high)};
}

Dim block_size(NodeContext& node, Tensor x) {
    expect(x.rank() == 4, "the input is ", x.type(), ", not [batch, channels, height, width]");
    return node.positive("blocksize");
}

Tensors depth_to_space(NodeContext& node) {
    const Tensor x = node.input(0);
    const Dim block = block_size(node, x);
    const Dim depth = floor_div(x.dim(1), block * block);
    const Tensor moved =
        node.choice("mode", {"DCR", "CRD"}) == "DCR"
            ? transpose(reshape(x, {x.dim(0), block, block, depth, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2})
            : transpose(reshape(x, {x.dim(0), depth, block, block, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3});
    return {reshape(moved, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block})};
}

Tensors space_to_depth(NodeContext& node) {
    const Tensor x = node.input(0);
    const Dim block = block_size(node, x);
    const Dim height = floor_div(x.dim(2), block);
    const Dim width = floor_div(x.dim(3), block);
    const Tensor blocks = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
    return {
        reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), {x.dim(0), x.dim(1) * block * block, height, width})};
}

}  // namespace

Family movement_operators() {
    return {
        {"CenterCropPad", center_crop_pad},
        {"Concat", concatenation},
        {"DepthToSpace", depth_to_space},
        {"Pad", padding},
        {"Slice", slice_ranges},
        {"SpaceToDepth", space_to_depth},
        {"Split", split},
        {"Tile", tile},
        {"Transpose", permute},
    };
}

}  // namespace backplane::core::lowering
