#include <cmath>

#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// What happens to one axis.
struct Stretch {
    std::size_t axis;
    Dim from;
    Dim to;
    std::optional<double> scale;  ///< Absent if it is exactly `to / from`.
    double region_start = 0;
    double region_end = 1;
};

struct Method {
    std::string_view mode;
    std::string_view coordinates = "asymmetric";
    std::string_view rounding;  ///< Empty: down when enlarging and up when shrinking, as before opset 11.
    double cubic_coefficient = 0;
    bool exclude_outside = false;
    bool antialias = false;
    double extrapolation = 0;

    [[nodiscard]] bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

Method read_method(NodeContext& node) {
    const std::string_view mode = node.choice("mode", {"nearest", "linear", "cubic"});
    if (node.opset() < 11) return {mode};
    return {mode,
            node.choice("coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
            node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
            node.real("cubic_coeff_a", -0.75),
            node.flag("exclude_outside"),
            node.flag("antialias"),
            node.real("extrapolation_value", 0)};
}

/// The nearest whole number to a size that was computed with floats.
Dim whole_size(double size) {
    expect(size < 0x1p62, "an axis would get ", size, " elements, which is too many");
    return std::llround(size);
}

Dim scaled_size(const Dim& size, double scale) {
    expect(scale > 0 && scale < 0x1p31, "a scale is ", scale, ", but must be positive and finite");
    constexpr std::int64_t denominator = 1024;
    const double numerator = scale * denominator;
    if (numerator == std::floor(numerator)) return floor_div(size * std::llround(numerator), denominator);
    // In f32, so that ten times the f32 nearest to 0.7 is the 7 that the exporter meant.
    return whole_size(std::floor(static_cast<float>(fixed(size)) * static_cast<float>(scale)));
}

std::vector<Stretch> by_scales(Tensor x, const Axes& axes, const std::vector<double>& scales) {
    expect(scales.size() == axes.size(), "it has ", scales.size(), " scales for ", axes.size(), " axes");
    std::vector<Stretch> stretches;
    stretches.reserve(axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
        stretches.push_back({axes[i], x.dim(axes[i]), scaled_size(x.dim(axes[i]), scales[i]), scales[i]});
    }
    return stretches;
}

double fixed_scale(const Stretch& stretch) {
    if (stretch.scale) return *stretch.scale;
    return static_cast<double>(fixed(stretch.to)) /
           static_cast<double>(std::max<std::int64_t>(fixed(stretch.from), 1));
}

std::vector<Stretch> by_sizes(Tensor x, const Axes& axes, const Shape& sizes, std::string_view policy) {
    expect(sizes.size() == axes.size(), "it has ", sizes.size(), " sizes for ", axes.size(), " axes");
    std::vector<Stretch> stretches;
    stretches.reserve(axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) stretches.push_back({axes[i], x.dim(axes[i]), sizes[i]});
    if (policy == "stretch") return stretches;
    const auto [least, greatest] = std::ranges::minmax(stretches, {}, fixed_scale);
    const double scale = fixed_scale(policy == "not_larger" ? least : greatest);
    for (Stretch& stretch : stretches) {
        stretch.to = whole_size(scale * static_cast<double>(fixed(stretch.from)));
        stretch.scale = scale;
    }
    return stretches;
}

/// Where each position of the result lies in the input, in f64 so that ties are rounded as specified.
Tensor source_coordinates(NodeContext& node, const Stretch& stretch, const Method& method) {
    const Tensor position = cast(node.iota(stretch.to), DataType::f64);
    const Tensor from = scalar_like(position, stretch.from);
    const Tensor to = scalar_like(position, stretch.to);
    const Tensor unrounded = stretch.scale ? from * *stretch.scale : to;
    const auto unscaled = [&](Tensor x) {
        if (!stretch.scale) return x * from / to;
        // A scale has only the precision of f32, so the pixel at one over the f32 nearest to a third is
        // number 3.
        const Tensor exact = x / *stretch.scale;
        return method.mode == "nearest" ? cast(cast(exact, DataType::f32), DataType::f64) : exact;
    };
    if (method.coordinates == "asymmetric") return unscaled(position);
    if (method.coordinates == "tf_half_pixel_for_nn") return unscaled(position + 0.5);
    if (method.coordinates == "align_corners")
        return select(to > 1, position * (from - 1) / (unrounded - 1), 0);
    if (method.crops()) {
        const Tensor length = (from - 1) * (stretch.region_end - stretch.region_start);
        return ((from - 1) * stretch.region_start) +
               select(to > 1, position * length / (unrounded - 1), length / 2);
    }
    const Tensor centered = unscaled(position + 0.5) - 0.5;
    if (method.coordinates == "half_pixel_symmetric") return centered + (from / 2 * (1 - (to / unrounded)));
    return method.coordinates == "pytorch_half_pixel" ? select(to > 1, centered, 0) : centered;
}

Tensor sample(Tensor x, std::size_t axis, Tensor whole_coordinates) {
    const Tensor indices = cast(whole_coordinates, DataType::i64);
    return take(x, axis, precomputed(clamp(indices, 0, scalar_like(indices, x.dim(axis) - 1))),
                Indices::in_range);
}

Tensor nearest(Tensor coordinates, const Stretch& stretch, std::string_view rounding) {
    if (rounding.empty()) rounding = fixed_scale(stretch) < 1 ? "ceil" : "floor";
    if (rounding == "round_prefer_floor") return ceil(coordinates - 0.5);
    if (rounding == "round_prefer_ceil") return floor(coordinates + 0.5);
    return rounding == "floor" ? floor(coordinates) : ceil(coordinates);
}

Tensor filter_weights(Tensor distance, const Method& method) {
    if (method.mode == "linear") return maximum(1 - distance, 0);
    return cubic_weights(distance, method.cubic_coefficient);
}

/// Each element of the result is a weighted sum of taps around its coordinate.
Tensor interpolate(NodeContext& node, Tensor x, Tensor coordinates, const Stretch& stretch,
                   const Method& method) {
    const double squash = method.antialias && stretch.to != 0 ? std::min(fixed_scale(stretch), 1.0) : 1;
    const double radius = std::ceil((method.mode == "linear" ? 1 : 2) / squash);
    const Tensor center = placed(coordinates, 0, 2);
    const Tensor taps =
        floor(center) + (cast(node.iota(whole_size(radius) * 2), DataType::f64) + (1 - radius));
    Tensor weights = filter_weights(abs(taps - center) * squash, method);
    if (method.exclude_outside)
        weights = select((taps >= 0) & (taps < scalar_like(taps, stretch.from)), weights, 0);
    if (method.exclude_outside || method.antialias) weights = weights / sum(weights, {1});
    const Tensor samples = sample(x, stretch.axis, taps);
    const Tensor factors = placed(precomputed(cast(weights, x.element())), stretch.axis, samples.rank());
    return squeeze(sum(samples * factors, {stretch.axis + 1}), {stretch.axis + 1});
}

bool changes_nothing(const Stretch& stretch, const Method& method) {
    return stretch.from == stretch.to && stretch.scale.value_or(1) == 1 && stretch.region_start == 0 &&
           stretch.region_end == 1 && method.coordinates != "tf_half_pixel_for_nn";
}

Tensor resized(NodeContext& node, Tensor input, const std::vector<Stretch>& stretches, const Method& method) {
    Tensor x = method.mode == "nearest" ? input : widened(input);
    Tensor inside = node.scalar(DataType::boolean, 1);
    for (const Stretch& stretch : stretches) {
        if (changes_nothing(stretch, method)) continue;
        expect(stretch.from != 0 || stretch.to == 0, "an empty axis cannot be enlarged");
        if (stretch.to != 0) node.assume_at_most(1, stretch.from);
        const Tensor coordinates = source_coordinates(node, stretch, method);
        x = method.mode == "nearest" ? sample(x, stretch.axis, nearest(coordinates, stretch, method.rounding))
                                     : interpolate(node, x, coordinates, stretch, method);
        if (!method.crops()) continue;
        const Tensor within =
            (coordinates >= 0) & (coordinates <= scalar_like(coordinates, stretch.from - 1));
        inside = inside & placed(precomputed(within), stretch.axis, x.rank());
    }
    if (method.crops()) x = select(inside, x, method.extrapolation);
    const bool needs_rounding = is_floating(x.element()) && !is_floating(input.element());
    return cast(needs_rounding ? round(x) : x, input.element());
}

/// Upsample, and the Resize of opset 10, which is the same under a new name.
Tensors upsample(NodeContext& node) {
    const Tensor x = node.input(0);
    const auto scales = node.opset() < 9 ? node.get<std::vector<double>>("scales") : reals_in(node.input(1));
    return {resized(node, x, by_scales(x, axes_between(0, x.rank()), scales), read_method(node))};
}

Tensors resize(NodeContext& node) {
    if (node.opset() < 11) return upsample(node);
    const Tensor x = node.input(0);
    const Method method = read_method(node);
    const Axes axes =
        node.attribute("axes") ? resolve_axes(node.integers("axes"), x.rank()) : axes_between(0, x.rank());
    const std::string_view policy =
        node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    const std::optional<Tensor> region = node.optional_input(1);
    const auto scales = node.optional_input(2) ? reals_in(node.input(2)) : std::vector<double>();
    const Shape sizes = node.optional_input(3) ? sizes_in(node.input(3)) : Shape();
    expect(scales.empty() != sizes.empty(), "it needs either scales or sizes");
    std::vector<Stretch> stretches =
        sizes.empty() ? by_scales(x, axes, scales) : by_sizes(x, axes, sizes, policy);
    if (!method.crops()) return {resized(node, x, stretches, method)};

    // The specification and its reference implementation disagree on the size of such a result.
    if (sizes.empty()) refuse("tf_crop_and_resize with scales instead of sizes");
    const auto bounds = region ? reals_in(*region) : std::vector<double>();
    expect(bounds.size() == 2 * axes.size(), "the region of interest needs ", 2 * axes.size(), " entries");
    for (std::size_t i = 0; i < axes.size(); ++i) {
        stretches[i].region_start = bounds[i];
        stretches[i].region_end = bounds[axes.size() + i];
    }
    return {resized(node, x, stretches, method)};
}

}  // namespace

Tensor cubic_weights(Tensor distance, double a) {
    const Tensor near = (((distance * (a + 2)) - (a + 3)) * distance * distance) + 1;
    const Tensor far = (((((distance - 5) * distance) + 8) * distance) - 4) * a;
    return select(distance <= 1, near, select(distance < 2, far, 0));
}

Family resize_operators() {
    return {
        {"Resize", resize},
        {"Upsample", upsample, 7},
    };
}

}  // namespace backplane::core::lowering
