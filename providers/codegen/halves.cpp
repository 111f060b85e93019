#include "codegen/halves.hpp"

#include <backplane/graph/builder.hpp>

#include "codegen/float_bits.hpp"

namespace backplane::codegen {
namespace {

using ir::Value;

constexpr std::uint32_t sign_bit = 0x8000'0000;
constexpr std::uint32_t f32_infinity = 0x7F80'0000;
/// f16 has this many fewer fraction bits than f32, and an exponent bias that is this much less.
constexpr int dropped_bits = 13;
constexpr std::uint32_t bias_difference = 112U << 23U;

bool computes(const Node& node) {
    if (node.op == Op::scatter) return combiner_of(node.attributes) != Combiner::replace;
    if (node.op == Op::cast || node.op == Op::bitcast || node.op == Op::select || node.op == Op::gather)
        return false;
    return info(node.op).op_class != OpClass::movement;
}

Value word(Value like, std::uint32_t bits) {
    return like.builder->bits(DataType::u32, bits);
}

/// Drops the low `count` bits, to nearest with ties to even.
Value round_off(Value x, int count) {
    const Value is_odd = (x >> count) & x.like(1);
    return (x + word(x, (1U << (count - 1)) - 1) + is_odd) >> count;
}

/// The bits of the f32 next to `x` towards zero, with the last one set if that is not exact. Rounding this
/// to fewer bits gives the same as rounding `x`.
Value round_to_odd_f32(Value x) {
    ir::Builder& code = *x.builder;
    if (x.type.element == DataType::f32) return code.bitcast(x, DataType::u32);
    // In integers, since a GPU's compiler may take a cast to f32 and back for no change.
    const Value wide = code.cast(x, DataType::f64);
    const Value size = bits_of(magnitude(wide));
    const Value one = size.like(1);
    const Value least_normal = size.like(1023 - 126);
    const Value exponent = greater(lesser(size >> 52, least_normal), one);
    const Value dropped = lesser(size.like(52 - 23) + least_normal - exponent, size.like(63));
    const Value rebased = size - ((exponent - one) << 52);
    const Value kept = code.compute(Op::shift_right, {rebased, dropped});
    const Value is_inexact = !equal(code.compute(Op::shift_left, {kept, dropped}), rebased);
    const Value finite = code.cast(
        lesser(kept | code.cast(is_inexact, DataType::u64), size.like(f32_infinity)), DataType::u32);
    return select(is_nan(wide), word(x, ~sign_bit), finite) | code.cast(sign_of(wide) >> 32, DataType::u32);
}

Value f16_magnitude(Value magnitude) {
    ir::Builder& code = *magnitude.builder;
    // The last bit of a sum with 0.5 is worth 2^-24, which is also the step between subnormal halves.
    const Value anchor = code.number(DataType::f32, 0.5);
    const Value sum = code.bitcast(magnitude, DataType::f32) + anchor;
    const Value subnormal = code.bitcast(sum, DataType::u32) - code.bitcast(anchor, DataType::u32);
    const Value normal = lesser(round_off(magnitude - word(magnitude, bias_difference), dropped_bits),
                                word(magnitude, 0x7C00));
    return select(magnitude < word(magnitude, bias_difference + (1U << 23U)), subnormal, normal);
}

}  // namespace

void widen_half_arithmetic(Graph& graph) {
    GraphBuilder build(graph);
    const auto holds_halves = [&](ValueId value) { return is_half(build.element(value)); };
    for (Node& node : std::exchange(graph.nodes, {})) {
        if (std::ranges::none_of(node.inputs, holds_halves) || !computes(node)) {
            graph.nodes.push_back(std::move(node));
            continue;
        }
        build.set_origins(node.origins);
        for (ValueId& input : node.inputs)
            input = holds_halves(input) ? build.cast(input, DataType::f32) : input;
        const ValueId result = node.output();
        if (holds_halves(result)) node.outputs[0] = graph.add_value({DataType::f32, build.shape(result)});
        const ValueId computed = graph.nodes.emplace_back(std::move(node)).output();
        if (computed == result) continue;
        build.cast(computed, build.element(result));
        graph.nodes.back().outputs = {result};
    }
}

Value half_to_f32(Value bits, DataType half) {
    ir::Builder& code = *bits.builder;
    if (half == DataType::f16 && code.abilities().converts_halves)
        return code.cast(code.bitcast(bits, half), DataType::f32);
    const Value high = code.cast(bits, DataType::u32) << 16;
    if (half == DataType::bf16) return code.bitcast(high, DataType::f32);

    const Value magnitude = code.cast(bits & bits.like(0x7FFF), DataType::u32);
    const Value aligned = magnitude << dropped_bits;
    const Value normal = select(magnitude < word(bits, 0x7C00), aligned + word(bits, bias_difference),
                                aligned | word(bits, f32_infinity));
    const Value steps = code.cast(code.cast(magnitude, DataType::i32), DataType::f32);
    const Value subnormal = code.bitcast(steps * steps.like(0x1p-24), DataType::u32);
    return code.bitcast(
        select(magnitude < word(bits, 0x400), subnormal, normal) | (high & word(bits, sign_bit)),
        DataType::f32);
}

Value round_to_half(Value x, DataType half) {
    if (!rounds_through_f64(x.type.element, half)) x = x.builder->cast(x, DataType::f32);
    const Value bits = round_to_odd_f32(x);
    if (ir::Builder& code = *x.builder; half == DataType::f16 && code.abilities().converts_halves)
        return code.bitcast(code.cast(code.bitcast(bits, DataType::f32), half), DataType::u16);
    const Value magnitude = bits & word(x, ~sign_bit);
    const bool is_brain = half == DataType::bf16;
    const Value rounded = is_brain ? round_off(magnitude, 16) : f16_magnitude(magnitude);
    const Value result =
        select(word(x, f32_infinity) < magnitude, word(x, is_brain ? 0x7FC0 : 0x7E00), rounded);
    return x.builder->cast(result | ((bits & word(x, sign_bit)) >> 16), DataType::u16);
}

}  // namespace backplane::codegen
