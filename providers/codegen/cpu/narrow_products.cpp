#include "codegen/cpu/narrow_products.hpp"

#include "codegen/value_facts.hpp"
#include "codegen/view_sinking.hpp"

namespace backplane::codegen::cpu {

bool can_pair(TracingBuilder& build, ValueId x, std::size_t axis) {
    return build.element(x) == DataType::i32 && floor_mod(build.shape(x)[axis], 2) == 0 &&
           Range{INT16_MIN, INT16_MAX}.contains(range_of(build, x));
}

ValueId paired(TracingBuilder& build, ValueId x, std::size_t axis) {
    Shape shape = build.shape(x);
    shape[axis] = floor_div(shape[axis], 2);
    const auto half = [&](const Dim& first) {
        Shape starts(shape.size(), 0);
        starts[axis] = first;
        return sink_views(build, build.slice(x, starts, Integers(shape.size(), 1), shape));
    };
    const ValueId low = build.with_number(Op::bit_and, half(0), 0xFFFF);
    return build.pointwise(Op::bit_or, {low, build.with_number(Op::shift_left, half(shape[axis]), 16)});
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
