#include <numbers>

#include "tpu/stablehlo/context.hpp"

namespace backplane::tpu::stablehlo {
namespace {

/// On the bits, which no rounding touches.
Tensor with_sign_bit(Writer& write, const Tensor& x, bool is_flipped) {
    const std::size_t size = size_of(x.element);
    const DataType narrow = size == 2 ? DataType::u16 : DataType::u32;
    const Tensor bits = write.bitcast(x, size == 8 ? DataType::u64 : narrow);
    const std::uint64_t sign = std::uint64_t{1} << ((8 * size) - 1);
    return write.bitcast(
        write.map(is_flipped ? "xor" : "and", {bits, write.bits(bits, is_flipped ? sign : ~sign)}),
        x.element);
}

Tensor gelu(Writer& write, const Tensor& x, bool is_approximate) {
    const auto times = [&](double factor, const Tensor& y) {
        return write.map("multiply", {write.number(y, factor), y});
    };
    const auto from_minus_one_to_one = [&] {
        if (!is_approximate) return error_function(write, times(1 / std::numbers::sqrt2, x));
        const Tensor cube = write.map("multiply", {x, write.map("multiply", {x, x})});
        const Tensor inner = write.map("add", {x, times(0.044715, cube)});
        return write.map("tanh", {times(std::numbers::sqrt2 * std::numbers::inv_sqrtpi, inner)});
    };
    const Tensor gate = write.map("add", {from_minus_one_to_one(), write.number(x, 1)});
    return write.map("multiply", {x, times(0.5, gate)});
}

Tensor spread_sum(Writer& write, const Tensor& x, const Integers& axes) {
    return write.broadcast(write.reduce("add", x, write.number({x.element, {}}, 0), axes), x.shape);
}

}  // namespace

/// XLA's own stops short of 1.
Tensor error_function(Writer& write, const Tensor& x) {
    const Tensor rounds_to_one = write.number(x, x.element == DataType::f32 ? 4 : 6);
    const Tensor is_large = write.compare("GE", write.map("abs", {x}), rounds_to_one);
    return write.map("select", {is_large, write.map("sign", {x}), write.map("chlo.erf", {x})});
}

Tensor lower_activation(Context& context, const Call& call) {
    Writer& write = context.write;
    const Tensor& x = call.x();
    const Op op = call.node.op;
    if (op == Op::relu) return lower_pointwise(context, Op::max, {x, write.bits(x, 0)}, x.element);
    if (op == Op::sigmoid) return write.convert(write.map("logistic", {context.widen(x)}), x.element);
    if (op == Op::gelu)
        return write.convert(gelu(write, context.widen(x), call.node.integer("approximate") != 0), x.element);
    if (is_floating(x.element)) return with_sign_bit(write, x, op == Op::neg);
    if (op == Op::neg) return write.map("subtract", {write.bits(x, 0), x});
    return is_signed_integer(x.element) ? write.map("abs", {x}) : x;
}

Tensor lower_softmax(Context& context, const Call& call) {
    Writer& write = context.write;
    const Tensor x = context.widen(call.x());
    const Integers axes{call.node.integer("axis")};
    const Tensor greatest = write.reduce("maximum", x, write.number({x.element, {}}, -HUGE_VAL), axes);
    const Tensor weights =
        write.map("exponential", {write.map("subtract", {x, write.broadcast(greatest, x.shape)})});
    return write.convert(write.map("divide", {weights, spread_sum(write, weights, axes)}),
                         call.result.element);
}

Tensor lower_layer_norm(Context& context, const Call& call) {
    Writer& write = context.write;
    const Tensor x = context.widen(call.x());
    const Integers axes = counting(x.shape.size() - call.axis(), call.node.integer("axis"));
    const auto mean_of = [&](const Tensor& terms) {
        const Tensor sum = write.reduce("add", terms, write.number({x.element, {}}, 0), axes);
        return write.map("divide", {sum, write.number(sum, static_cast<double>(call.operands[1].count()))});
    };
    const auto spread = [&](const Tensor& smaller) {
        return write.broadcast(context.widen(smaller), x.shape);
    };
    const Tensor centred = write.map("subtract", {x, spread(mean_of(x))});
    const Tensor variance = mean_of(write.map("multiply", {centred, centred}));
    const Tensor deviation =
        write.map("sqrt", {write.map("add", {variance, write.number(variance, call.node.real("epsilon"))})});
    Tensor result =
        write.map("multiply", {write.map("divide", {centred, spread(deviation)}), spread(call.operands[1])});
    if (call.operands.size() > 2) result = write.map("add", {result, spread(call.operands[2])});
    return write.convert(result, call.result.element);
}

}  // namespace backplane::tpu::stablehlo
