#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// Where whole-numbered positions end up when they are mirrored at the ends of an axis.
Tensor reflected(Tensor position, Tensor size, bool align_corners) {
    const Tensor period = (align_corners ? size - 1 : size) * 2;
    const Tensor phase = position - (floor(position / period) * period);
    return minimum(phase, (align_corners ? period : period - 1) - phase);
}

/// Every tap is gathered at once, as `[batch, channels, outputs..., taps...]`, and then weighted.
Tensors grid_sample(NodeContext& node) {
    const Tensor x = node.input(0);
    const Tensor grid = widened(node.input(1));
    const std::string_view mode = node.opset() < 20 ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                                                    : node.choice("mode", {"linear", "nearest", "cubic"});
    const std::string_view padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
    const bool align_corners = node.flag("align_corners");
    expect(x.rank() > 2 && grid.rank() == x.rank(), "the grid ", grid.type(), " does not fit ", x.type());
    const std::size_t axes = x.rank() - 2;
    const std::size_t rank = 2 + (2 * axes);
    node.require_equal(grid.dim(0), x.dim(0), "the grid's batch");
    node.require_equal(grid.dim(axes + 1), static_cast<std::int64_t>(axes), "the grid's last axis");

    const bool nearest = mode == "nearest";
    const std::int64_t radius = mode.ends_with("cubic") ? 2 : 1;
    const Dim taps = nearest ? 1 : 2 * radius;
    const Shape outputs = grid.dims(1, axes + 1);
    Tensors indices;
    Tensor inside = node.scalar(DataType::boolean, 1);
    Tensor weights = scalar_like(grid, 1.0);
    for (std::size_t axis = 0; axis < axes; ++axis) {
        // The grid lists the last axis first.
        const Tensor column = slice_axis(grid, axes + 1, static_cast<std::int64_t>(axes - 1 - axis), 1);
        const Tensor given = reshape(column, joined({{x.dim(0), 1}, outputs, Shape(axes, 1)}));
        const Tensor size = scalar_like(grid, x.dim(2 + axis));
        Tensor center = align_corners ? (given + 1) / 2 * (size - 1) : (((given + 1) * size) - 1) / 2;
        // Far outside, neighbouring taps would round to one position.
        if (padding != "reflection") center = clamp(center, -4, size + 3);
        const Tensor steps = placed(cast(node.iota(taps), grid.element()), 2 + axes + axis, rank);
        const Tensor tap =
            nearest ? round(center) : floor(center) + (steps + static_cast<double>(1 - radius));
        const Tensor distance = abs(tap - center);
        if (!nearest) weights = weights * (radius == 1 ? 1 - distance : cubic_weights(distance, -0.75));
        if (padding == "zeros") inside = inside & (tap >= 0) & (tap < size);
        const Tensor index =
            cast(padding == "reflection" ? reflected(tap, size, align_corners) : tap, DataType::i64);
        indices.push_back(clamp(index, 0, scalar_like(index, x.dim(2 + axis) - 1)));
    }
    const Shape result = joined({x.dims(0, 2), outputs});
    Integers sources(x.rank(), by_index);
    std::iota(sources.begin(), sources.begin() + 2, 0);
    const Tensor found = gather(x, sources, indices, joined({result, Shape(axes, taps)}), Indices::unchecked);
    if (nearest) return {reshape(select(inside, found, 0), result)};
    const Tensor wide = widened(found);
    const Tensor terms = select(inside, wide * cast(weights, wide.element()), 0);
    return {cast(reshape(sum(terms, axes_between(2 + axes, rank)), result), x.element())};
}

Tensors affine_grid(NodeContext& node) {
    const Tensor theta = widened(node.input_of_rank(0, 3));
    const Shape size = sizes_in(node.input(1));
    expect(size.size() == 4 || size.size() == 5, "the size has ", size.size(), " entries, not 4 or 5");
    const std::size_t axes = size.size() - 2;
    const auto count = static_cast<std::int64_t>(axes);
    node.require_equal(theta.dim(1), count, "the number of the matrices' rows");
    node.require_equal(theta.dim(2), count + 1, "the number of the matrices' columns");

    const bool align_corners = node.flag("align_corners");
    const auto column = [&](std::int64_t index) {
        return reshape(slice_axis(theta, 2, index, 1), joined({{theta.dim(0)}, Shape(axes, 1), {count}}));
    };
    Tensor grid = column(count);
    for (std::size_t axis = 0; axis < axes; ++axis) {
        const Tensor position = placed(cast(node.iota(size[2 + axis]), theta.element()), 1 + axis, axes + 2);
        const Tensor length = scalar_like(theta, size[2 + axis]);
        const Tensor from_start =
            align_corners ? position * 2 / maximum(length - 1, 1) : ((position * 2) + 1) / length;
        grid = grid + ((from_start - 1) * column(count - 1 - static_cast<std::int64_t>(axis)));
    }
    return {cast(grid, node.input(0).element())};
}

}  // namespace

Family sampling_operators() {
    return {{"AffineGrid", affine_grid}, {"GridSample", grid_sample}};
}

}  // namespace backplane::core::lowering
