#include <numbers>

#include "import/lowering/conversions.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Beyond this, 1 is lost beside the square even in f64, and the square may overflow in f32.
constexpr double huge = 1e9;

template <Op op>
Tensor combined(const Tensors& operands) {
    Tensor result = operands.front();
    for (const Tensor next : std::span(operands).subspan(1)) result = binary(op, result, next);
    return result;
}

template <Op op>
Tensors variadic(NodeContext& node) {
    return {combined<op>(node.inputs())};
}

Tensors mean_of_inputs(NodeContext& node) {
    Tensors operands = node.inputs();
    std::ranges::transform(operands, operands.begin(), widened);
    return {
        cast(combined<Op::add>(operands) / static_cast<double>(operands.size()), node.input(0).element())};
}

Tensors modulo(NodeContext& node) {
    const Tensor divisor = node.input(1);
    const Tensor remainder = binary(Op::rem, node.input(0), divisor);
    if (node.flag("fmod")) return {remainder};
    const Tensor signs_differ = not_equal(remainder < 0, divisor < 0);
    return {select(signs_differ & not_equal(remainder, 0), remainder + divisor, remainder)};
}

/// Squares and multiplies, because f64 does not hold every 64-bit integer. Outside the exponents that
/// this covers, only bases of -1, 0 and 1 have whole powers that fit.
Tensor integer_power(Tensor base, Tensor exponent, Tensor approximate) {
    constexpr int exponent_limit = 64;
    Tensor power = scalar_like(base, 1.0);
    for (int bit = 1; bit < exponent_limit; bit *= 2) {
        power = select(not_equal(exponent & bit, 0), power * base, power);
        base = base * base;
    }
    return select((exponent >= 0) & (exponent < exponent_limit), power, approximate);
}

std::optional<Tensor> power_by_constant(Tensor x, double exponent) {
    if (exponent == 1) return x;
    if (exponent == 2) return x * x;
    const Tensor wide = is_floating(x.element()) ? widened(x) : x;
    if (exponent == 3) return cast(wide * wide * wide, x.element());
    // Unlike the square root, the power is positive at minus zero and minus infinity.
    if (exponent == 0.5 && is_floating(x.element()))
        return select(equal(x, -infinity), infinity, abs(sqrt(x)));
    return std::nullopt;
}

Tensors power(NodeContext& node) {
    const Tensor x = node.input(0);
    const Tensor y = second_operand(node);
    if (const std::optional<double> exponent = y.known_real()) {
        if (const auto simple = power_by_constant(x, *exponent)) {
            return {broadcast(*simple, common_shape(x.shape(), y.shape()))};
        }
    }
    const Tensor base = widened(x);
    const Tensor result = cast(binary(Op::pow, base, cast(y, base.element())), x.element());
    return {is_integer(x.element()) && is_integer(y.element()) ? integer_power(x, y, result) : result};
}

Tensors ceiling(NodeContext& node) {
    return {ceil(node.input(0))};
}

Tensors reciprocal(NodeContext& node) {
    return {1 / node.input(0)};
}

Tensors sign(NodeContext& node) {
    const Tensor x = node.input(0);
    return {select(x > 0, 1, select(x < 0, -1, x))};
}

Tensor tangent(NodeContext&, Tensor x) {
    return apply(Op::sin, {x}) / apply(Op::cos, {x});
}

Tensor arcsine(NodeContext&, Tensor x) {
    return binary(Op::atan2, x, sqrt((1 - x) * (1 + x)));
}

Tensor arccosine(NodeContext&, Tensor x) {
    return binary(Op::atan2, sqrt((1 - x) * (1 + x)), x);
}

Tensor arctangent(NodeContext&, Tensor x) {
    return binary(Op::atan2, x, 1);
}

Tensor hyperbolic_cosine(NodeContext&, Tensor x) {
    // `exp(x)` itself overflows before the result does.
    const Tensor root = exp(abs(x) * 0.5);
    const Tensor half = root * 0.5 * root;
    return half + (0.25 / half);
}

Tensor hyperbolic_sine(NodeContext& node, Tensor x) {
    return tanh(x) * hyperbolic_cosine(node, x);
}

Tensor hyperbolic_arcsine(NodeContext&, Tensor x) {
    const Tensor size = abs(x);
    const Tensor square = x * x;
    const Tensor result =
        select(size > huge, log(size) + std::numbers::ln2, log1p(size + (square / (1 + sqrt(1 + square)))));
    return select(x < 0, -result, result);
}

Tensor hyperbolic_arccosine(NodeContext&, Tensor x) {
    return select(x > huge, log(x) + std::numbers::ln2, log1p((x - 1) + (sqrt(x - 1) * sqrt(x + 1))));
}

Tensor hyperbolic_arctangent(NodeContext&, Tensor x) {
    return (log1p(x) - log1p(-x)) * 0.5;
}

Tensors convert(NodeContext& node) {
    return {converted(node, node.input(0), node.element_type("to"))};
}

Tensors convert_like(NodeContext& node) {
    return {converted(node, node.input(0), node.input(1).element())};
}

Tensors reinterpret(NodeContext& node) {
    const Tensor x = node.input(0);
    const Tensor bits = x.element() == DataType::boolean ? cast(x, DataType::u8) : x;
    const DataType to = node.element_type("to");
    const DataType stored = to == DataType::boolean ? DataType::u8 : to;
    return {cast(bitcast(bits, stored), to)};
}

}  // namespace

Tensor second_operand(NodeContext& node) {
    const Tensor y = node.input(1);
    if (node.opset() >= 7) return y;
    const bool has_axis = node.attribute("axis") != nullptr;
    if (!node.flag("broadcast") || !has_axis || y.type().element_count() == 1) return y;
    return placed(y, node.axis(node.input(0)), node.input(0).rank());
}

Family arithmetic_operators() {
    return {
        {"Abs", unary_primitive<Op::abs>},
        {"Acos", formula<arccosine>},
        {"Acosh", formula<hyperbolic_arccosine>},
        {"Add", binary_primitive<Op::add>},
        {"Asin", formula<arcsine>},
        {"Asinh", formula<hyperbolic_arcsine>},
        {"Atan", formula<arctangent>},
        {"Atanh", formula<hyperbolic_arctangent>},
        {"BitCast", reinterpret},
        {"Cast", convert},
        {"CastLike", convert_like},
        {"Ceil", ceiling},
        {"Cos", unary_primitive<Op::cos>},
        {"Cosh", formula<hyperbolic_cosine>},
        {"Div", binary_primitive<Op::div>},
        {"Erf", unary_primitive<Op::erf>},
        {"Exp", unary_primitive<Op::exp>},
        {"Floor", unary_primitive<Op::floor>},
        {"Log", unary_primitive<Op::log>},
        {"Max", variadic<Op::max>},
        {"Mean", mean_of_inputs},
        {"Min", variadic<Op::min>},
        {"Mod", modulo},
        {"Mul", binary_primitive<Op::mul>},
        {"Neg", unary_primitive<Op::neg>},
        {"Pow", power},
        {"Reciprocal", reciprocal},
        {"Round", unary_primitive<Op::round>},
        {"Sign", sign},
        {"Sin", unary_primitive<Op::sin>},
        {"Sinh", formula<hyperbolic_sine>},
        {"Sqrt", unary_primitive<Op::sqrt>},
        {"Sub", binary_primitive<Op::sub>},
        {"Sum", variadic<Op::add>},
        {"Tan", formula<tangent>},
    };
}

}  // namespace backplane::core::lowering
