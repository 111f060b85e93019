#include "codegen/cpu/narrow_products.hpp"

#include "codegen/value_facts.hpp"
#include "codegen/view_sinking.hpp"

namespace backplane::codegen::cpu {
namespace {

constexpr int most_steps = 127;
constexpr Range signed_bytes{-128, 127};

std::optional<Uncentered> uncenter(TracingBuilder& build, ValueId x, std::size_t axis, const Range& wanted) {
    Uncentered found{x, std::nullopt};
    if (is_within(build, x, wanted)) return found;
    if (const Node difference = build.producer(x); difference.op == Op::sub) {
        const Node spread = build.producer(difference.inputs[1]);
        if (spread.op == Op::broadcast && build.shape(spread.inputs[0])[axis] == 1)
            found = {difference.inputs[0], spread.inputs[0]};
    }
    if (found.zero_point && is_within(build, found.bytes, wanted)) return found;
    const Range range = range_of(build, found.bytes);
    if (range.greatest - range.least > wanted.greatest - wanted.least) return std::nullopt;
    const std::int64_t shift = wanted.least - range.least;
    const ValueId zero_point = found.zero_point ? *found.zero_point : build.scalar(DataType::i32, 0);
    return Uncentered{build.with_number(Op::add, found.bytes, shift),
                      build.with_number(Op::add, zero_point, shift)};
}

}  // namespace

bool can_pair(TracingBuilder& build, ValueId x, std::size_t axis) {
    return build.element(x) == DataType::i32 && floor_mod(build.shape(x)[axis], 2) == 0 &&
           Range{INT16_MIN, INT16_MAX}.contains(range_of(build, x));
}

ValueId fold_terms(TracingBuilder& build, ValueId x, std::size_t axis, std::int64_t parts) {
    const std::int64_t bits = 32 / parts;
    Shape shape = build.shape(x);
    shape[axis] = floor_div(shape[axis], parts);
    const auto field = [&](std::int64_t part) {
        Shape starts(shape.size(), 0);
        starts[axis] = shape[axis] * part;
        const ValueId terms = sink_views(build, build.slice(x, starts, Integers(shape.size(), 1), shape));
        return build.with_number(Op::shift_left, build.with_number(Op::bit_and, terms, (1 << bits) - 1),
                                 bits * part);
    };
    ValueId folded = field(0);
    for (std::int64_t part = 1; part < parts; ++part)
        folded = build.pointwise(Op::bit_or, {folded, field(part)});
    return folded;
}

ValueId fold_halves(TracingBuilder& build, ValueId x, std::size_t axis) {
    const ValueId bits =
        build.apply(Op::bitcast, {build.cast(x, DataType::bf16)}, {{"type", to_attribute(DataType::u16)}});
    return fold_terms(build, build.cast(bits, DataType::i32), axis, 2);
}

Range left_bytes(ir::ByteSigns signs) {
    return signs == ir::ByteSigns::signed_by_signed ? signed_bytes : Range{0, 255};
}

std::optional<ByteOperands> as_bytes(TracingBuilder& build, std::optional<ir::ByteSigns> signs, ValueId left,
                                     std::size_t left_axis, ValueId right, std::size_t right_axis) {
    if (!signs || build.element(left) != DataType::i32 || floor_mod(build.shape(left)[left_axis], 4) != 0)
        return std::nullopt;
    const auto rows = uncenter(build, left, left_axis, left_bytes(*signs));
    if (!rows) return std::nullopt;
    const auto columns = uncenter(build, right, right_axis,
                                  signs == ir::ByteSigns::unsigned_by_small ? Range{-64, 64} : signed_bytes);
    return columns ? std::optional(ByteOperands{*rows, *columns}) : std::nullopt;
}

bool can_sum_steps(const Dim& terms) {
    return provably_at_most(terms, INT32_MAX / (most_steps * most_steps));
}

Quantized quantize(TracingBuilder& build, ValueId x, const Integers& axes) {
    const auto number = [&](double value) { return build.scalar(DataType::f32, value); };
    const ValueId magnitudes = build.pointwise(Op::max, {x, build.mul(x, number(-1))});
    const ValueId largest = build.reduce(magnitudes, axes, Combiner::max);
    // Zeros must not be divided by zero.
    const ValueId span = build.pointwise(Op::max, {largest, number(0x1p-100)});
    const ValueId steps = build.apply(Op::round, {build.mul(x, build.div(number(most_steps), span))});
    return {build.cast(build.cast(steps, DataType::i8), DataType::i32), build.div(span, number(most_steps))};
}

}  // namespace backplane::codegen::cpu
