#include "codegen/cpu/narrow_products.hpp"

#include "codegen/value_facts.hpp"
#include "codegen/view_sinking.hpp"

namespace backplane::codegen::cpu {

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

std::optional<Uncentered> as_bytes(TracingBuilder& build, ValueId x, std::size_t axis, DataType byte) {
    if (build.element(x) != DataType::i32 || floor_mod(build.shape(x)[axis], 4) != 0) return std::nullopt;
    Uncentered found{x, std::nullopt};
    if (const Node difference = build.producer(x); difference.op == Op::sub) {
        const Node spread = build.producer(difference.inputs[1]);
        if (spread.op == Op::broadcast && build.shape(spread.inputs[0])[axis] == 1)
            found = {difference.inputs[0], spread.inputs[0]};
    }
    const Range wanted = byte == DataType::u8 ? Range{0, 255} : Range{-128, 127};
    const Range range = range_of(build, found.bytes);
    if (wanted.contains(range)) return found;
    if (range.greatest - range.least > 255) return std::nullopt;
    const std::int64_t shift = wanted.least - range.least;
    const ValueId zero_point = found.zero_point ? *found.zero_point : build.scalar(DataType::i32, 0);
    return Uncentered{build.with_number(Op::add, found.bytes, shift),
                      build.with_number(Op::add, zero_point, shift)};
}

Quantized quantize_lines(TracingBuilder& build, ValueId x, std::size_t axis) {
    constexpr double most_steps = 127;
    const auto number = [&](double value) { return build.scalar(DataType::f32, value); };
    const ValueId magnitudes = build.pointwise(Op::max, {x, build.mul(x, number(-1))});
    const ValueId largest = build.reduce(magnitudes, {static_cast<std::int64_t>(axis)}, Combiner::max);
    // A line of zeros must not be divided by zero.
    const ValueId span = build.pointwise(Op::max, {largest, number(0x1p-100)});
    const ValueId steps = build.apply(Op::round, {build.mul(x, build.div(number(most_steps), span))});
    return {build.cast(build.cast(steps, DataType::i8), DataType::i32), build.div(span, number(most_steps))};
}

}  // namespace backplane::codegen::cpu
