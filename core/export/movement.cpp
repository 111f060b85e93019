#include "export/translation.hpp"

namespace backplane::core::exporting {
namespace {

Tensors iota(const Call& call) {
    return {call.emit.numbers(line_along(call.result().shape, call.node.integer("axis")))};
}

Tensors dim(const Call& call) {
    return {call.emit.sizes(call.node.dims("values"), call.result().shape)};
}

Tensors reshape(const Call& call) {
    return {call.input_as(0, call.result().shape)};
}

Tensors transpose(const Call& call) {
    if (call.result().rank() < 2) return call.inputs();
    return {call.emit.apply("Transpose", call.inputs(), {{"perm", call.node.integers("order")}})};
}

/// The start and the end with which Slice takes `count` of `size` elements.
std::pair<Dim, Dim> bounds(const Dim& start, std::int64_t step, const Dim& count, const Dim& size) {
    const Dim last = start + ((count - 1) * step);
    if (step > 0) return {start, provably_less(0, count) ? last + 1 : start + (count * step)};
    // The place before the first element can only be counted from the end. From 0 to 0 is empty.
    const Dim any = min(count, 1);
    return {start * any, (last - 1 - size) * any};
}

Tensors slice(const Call& call) {
    Shape starts;
    Shape ends;
    Integers axes;
    Integers steps;
    for (std::size_t axis = 0; axis < call.result().rank(); ++axis) {
        const Dim& start = call.node.dims("starts")[axis];
        const std::int64_t step = call.node.integers("steps")[axis];
        const Dim& count = call.result().shape[axis];
        if (start == 0 && step == 1 && count == call.shape(0)[axis]) continue;
        std::tie(starts.emplace_back(), ends.emplace_back()) =
            bounds(start, step, count, call.shape(0)[axis]);
        axes.push_back(static_cast<std::int64_t>(axis));
        steps.push_back(step);
    }
    if (axes.empty()) return call.inputs();
    Emitter& emit = call.emit;
    return {emit.apply("Slice", {call.input(0), emit.sizes(starts), emit.sizes(ends), emit.integers(axes),
                                 emit.integers(steps)})};
}

Tensors pad(const Call& call) {
    const Tensors operands = call.inputs();
    return {padded(call.emit, operands[0], operands[1], call.node.dims("low"), call.node.dims("high"))};
}

Tensors concat(const Call& call) {
    return {call.emit.apply("Concat", call.inputs(), {{"axis", call.node.integer("axis")}})};
}

}  // namespace

Tensor padded(Emitter& emit, const Tensor& x, const Tensor& value, Shape low, const Shape& high) {
    low.insert(low.end(), high.begin(), high.end());
    return low == Shape(low.size(), 0) ? x : emit.apply("Pad", {x, emit.sizes(low), value});
}

Translations movement_translations() {
    return {{Op::iota, iota},   {Op::dim, dim}, {Op::reshape, reshape}, {Op::transpose, transpose},
            {Op::slice, slice}, {Op::pad, pad}, {Op::concat, concat}};
}

}  // namespace backplane::core::exporting
