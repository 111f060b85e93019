#include "import/operators/quantization.hpp"

#include "import/lowering/conversions.hpp"

namespace backplane::core::lowering {
namespace {

bool is_single(Tensor parameter) {
    return parameter.type().element_count() == 1;
}

/// A scale or zero point that is one number, or one for each position along `axis` of a tensor of `rank`.
Tensor along(Tensor parameter, std::size_t axis, std::size_t rank) {
    if (is_single(parameter)) return as_scalar(parameter);
    return parameter.rank() == 1 ? placed(parameter, axis, rank) : parameter;
}

/// A parameter of QuantizeLinear or DequantizeLinear, for each element of `x`.
Tensor for_each_element(NodeContext& node, Tensor parameter, Tensor x) {
    const std::int64_t block = node.integer("block_size", 0);
    node.ignore({"axis"});  // It means nothing for a single number.
    expect(block >= 0, "attribute 'block_size' is negative");
    if (is_single(parameter)) return as_scalar(parameter);
    const std::size_t axis = node.axis(x, 1);
    if (block == 0) return broadcast(along(parameter, axis, x.rank()), x.shape());
    return broadcast(repeated_in_blocks(node, parameter, axis, x.dim(axis), block), x.shape());
}

Tensors dynamic_quantize(NodeContext& node) {
    const auto [steps, scale, zero_point] = dynamically_quantized(node.input(0));
    return {steps, scale, zero_point};
}

Tensor centered_input(NodeContext& node, std::size_t index, std::size_t zero_point_index, Per per) {
    return centered(node.input(index), node.optional_input(zero_point_index), per);
}

Tensors integer_matmul(NodeContext& node) {
    return {matrix_product(centered_input(node, 0, 2, Per::row), centered_input(node, 1, 3, Per::column))};
}

Tensors integer_conv(NodeContext& node) {
    const std::optional<Tensor> zero_point = node.optional_input(2);
    expect(!zero_point || is_single(*zero_point), "the input's zero point must be a single number");
    return {convolve(node, centered_input(node, 0, 2, Per::first_axis),
                     centered_input(node, 1, 3, Per::first_axis), {})};
}

/// Inputs 6 and 7 are the scale and the zero point of the result.
Tensor requantized(NodeContext& node, Tensor sums, Tensor scale) {
    const Tensor factor = scale / widened(as_scalar(node.input(6)));
    return quantized(cast(sums, factor.element()) * broadcast(factor, sums.shape()),
                     as_scalar(node.input(7)));
}

Tensors linear_matmul(NodeContext& node) {
    const Tensor left = centered_input(node, 0, 2, Per::row);
    const Tensor right = centered_input(node, 3, 5, Per::column);
    const Tensor scale = parameter_of(left, widened(node.input(1)), Per::row) *
                         parameter_of(right, widened(node.input(4)), Per::column);
    return {requantized(node, matrix_product(left, right), scale)};
}

Tensors linear_conv(NodeContext& node) {
    const Tensor x = cast(node.input(0), DataType::i32) - cast(as_scalar(node.input(2)), DataType::i32);
    const Tensor sums =
        convolve(node, x, centered_input(node, 3, 5, Per::first_axis), node.optional_input(8));
    return {requantized(node, sums, as_scalar(node.input(1)) * along(node.input(4), 1, sums.rank()))};
}

}  // namespace

Tensor quantized(Tensor scaled, Tensor zero_point) {
    expect(is_integer(zero_point.element()), "cannot quantize to ", zero_point.element());
    const Tensor steps = widened(round(scaled));
    return cast(steps + cast(zero_point, steps.element()), zero_point.element());
}

Quantized dynamically_quantized(Tensor x) {
    constexpr double steps = 255;
    const Axes all = axes_between(0, x.rank());
    const Tensor least = minimum(as_scalar(reduce(x, all, Combiner::min)), 0);
    const Tensor range = maximum(as_scalar(reduce(x, all, Combiner::max)), 0) - least;
    const Tensor scale = select(equal(range, 0), 1, range) / steps;
    const Tensor zero_point = cast(round(-least / scale), DataType::u8);
    return {quantized(x / scale, zero_point), scale, zero_point};
}

Tensor parameter_of(Tensor x, Tensor parameter, Per per) {
    if (is_single(parameter)) return as_scalar(parameter);
    const std::size_t axis = resolve_axis(per == Per::first_axis ? 0 : (per == Per::row ? -2 : -1), x.rank());
    return along(parameter, axis, x.rank());
}

Tensor centered(Tensor x, std::optional<Tensor> zero_point, Per per) {
    x = cast(x, DataType::i32);
    return zero_point ? x - broadcast(parameter_of(x, cast(*zero_point, DataType::i32), per), x.shape()) : x;
}

Tensor repeated_in_blocks(NodeContext& node, Tensor parameter, std::size_t axis, const Dim& size,
                          std::int64_t block) {
    node.require_equal(parameter.dim(axis), ceil_div(size, block), "the number of blocks");
    const Tensor position = node.iota(size);
    return take(parameter, axis, position / scalar_like(position, Dim(block)), Indices::in_range);
}

Tensors quantize_linear(NodeContext& node) {
    const bool saturate = node.flag("saturate", true);
    const Tensor x = node.input(0);
    const Tensor scale = is_storage_only(node.input(1).element()) ? widened(node.input(1)) : node.input(1);
    const std::optional<Tensor> given = node.optional_input(2);
    const DataType type = node.element_type("output_dtype", given ? given->element() : DataType::u8);
    const Tensor zero_point = given ? for_each_element(node, *given, x) : cast(scalar_like(scale, 0.0), type);
    expect(zero_point.element() == type, "the zero point is ", zero_point.element(), ", not ", type);
    const DataType precision =
        node.element_type("precision", is_floating(scale.element()) ? scale.element() : DataType::f64);
    const Tensor scaled = cast(x, precision) / for_each_element(node, cast(scale, precision), x);
    if (!is_floating(type) || !is_storage_only(type)) return {quantized(scaled, zero_point)};
    const Tensor wide = widened(scaled);
    const Tensor shifted = given ? wide + cast(zero_point, wide.element()) : wide;
    return {saturate ? saturating_cast(shifted, type) : cast(shifted, type)};
}

Tensors dequantize_linear(NodeContext& node) {
    const Tensor x = node.input(0);
    const Tensor scale = widened(node.input(1));
    Tensor steps = cast(x, scale.element());
    if (const auto zero_point = node.optional_input(2)) {
        steps = steps - for_each_element(node, cast(*zero_point, scale.element()), x);
    }
    const DataType type = node.element_type("output_dtype", node.input(1).element());
    return {cast(steps * for_each_element(node, scale, x), type)};
}

Family quantization_operators() {
    return {
        {"ConvInteger", integer_conv},
        {"DequantizeLinear", dequantize_linear},
        {"DynamicQuantizeLinear", dynamic_quantize},
        {"MatMulInteger", integer_matmul},
        {"QLinearConv", linear_conv},
        {"QLinearMatMul", linear_matmul},
        {"QuantizeLinear", quantize_linear},
    };
}

}  // namespace backplane::core::lowering
