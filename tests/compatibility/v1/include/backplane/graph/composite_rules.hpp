#pragma once

#include <backplane/graph/type_rules.hpp>

// Type rules of the composites that no primitive's rule covers.

namespace backplane::rules {

inline Types layer_norm(Check& check) {
    const TensorType& input = check.operand(0);
    const auto first = input.shape.begin() + static_cast<std::ptrdiff_t>(check.axis(input.rank()));
    TensorType normalized{input.element, {first, input.shape.end()}};
    for (std::size_t i = 1; i < check.node.inputs.size(); ++i) check.merge(normalized, check.operand(i));
    return {input};
}

/// Slides `window` over the axes of operand 0 that follow the batch and the channels.
inline TensorType slide(Check& check, const Shape& window) {
    const TensorType& input = check.operand(0);
    const std::size_t axes = window.size();
    expect(axes > 0 && input.rank() == axes + 2, "a window of ", axes, " axes does not fit ", input);
    const auto& strides = check.sizes<Integers>("strides", axes, 1);
    const auto& dilations = check.sizes<Integers>("dilations", axes, 1);
    const auto& low = check.sizes<Shape>("low", axes, 0);
    const auto& high = check.sizes<Shape>("high", axes, 0);
    TensorType type = input;
    for (std::size_t axis = 0; axis < axes; ++axis) {
        check.require_at_most(1, window[axis], "the window is empty");
        const Dim padded = low[axis] + input.shape[axis + 2] + high[axis];
        const Dim reach = ((window[axis] - 1) * dilations[axis]) + 1;
        check.require_at_most(reach, padded, "a window of ", reach, " is larger than axis ", axis + 2, " of ",
                              input);
        type.shape[axis + 2] = floor_div(padded - reach, strides[axis]) + 1;
    }
    return type;
}

inline Types convolution(Check& check) {
    const TensorType& input = check.operand(0);
    const TensorType& filter = check.operand(1);
    expect(filter.element == input.element && filter.rank() > 2, "cannot convolve ", input, " with ", filter);
    TensorType type = slide(check, {filter.shape.begin() + 2, filter.shape.end()});
    const std::int64_t groups = check.node.integer("groups");
    expect(groups > 0, "'groups' must be at least 1");
    check.unify(input.shape[1], filter.shape[1] * groups, "the channels of ", input,
                " do not match the filter ", filter);
    check.unify(floor_mod(filter.shape[0], groups), 0, groups, " groups do not divide the filter ", filter);
    type.shape[1] = filter.shape[0];
    if (check.node.inputs.size() > 2) {
        TensorType bias{input.element, {filter.shape[0]}};
        check.merge(bias, check.operand(2));
    }
    return {type};
}

inline Types max_pool(Check& check) {
    const Integers& window = check.node.integers("window");
    return {slide(check, {window.begin(), window.end()})};
}

inline Types average_pool(Check& check) {
    const std::size_t axes = check.node.integers("window").size();
    check.sizes<Shape>("counted_low", axes, 0);
    check.sizes<Shape>("counted_high", axes, 0);
    return max_pool(check);
}

}  // namespace backplane::rules
