#include "import/operators/window.hpp"

namespace backplane::core::lowering {

void Window::share_padding(std::size_t axis, const Dim& total) {
    const Dim half = floor_div(total, 2);
    low[axis] = auto_pad == "SAME_UPPER" ? half : total - half;
    high[axis] = total - low[axis];
}

Attributes Window::attributes() const {
    return {{"strides", strides}, {"dilations", dilations}, {"low", low}, {"high", high}};
}

Integers window_attribute(NodeContext& node, std::string_view name, std::size_t count, std::int64_t least) {
    Integers values = node.integers(name, Integers(count, least));
    const auto is_enough = [&](std::int64_t value) { return value >= least; };
    expect(values.size() == count && std::ranges::all_of(values, is_enough), "attribute '", name, "' is ",
           list_text(values), ", but needs ", count, " entries of at least ", least);
    for (const std::int64_t value : values) {
        if (value > largest_count) refuse("an entry of '", name, "' above ", largest_count);
    }
    return values;
}

Shape kernel_shape(NodeContext& node, Tensor x) {
    expect(node.attribute("kernel_shape") != nullptr, "attribute 'kernel_shape' is missing");
    const Integers sizes = window_attribute(node, "kernel_shape", x.dims(2).size(), 1);
    return {sizes.begin(), sizes.end()};
}

void refuse_vast_window(Tensor x, const Shape& sizes) {
    constexpr std::int64_t few_positions = 16384;
    constexpr std::int64_t most_positions_per_element = 16;
    const Dim positions = product(sizes);
    if (provably_less(few_positions, positions) &&
        provably_less(product(x.dims(2)) * most_positions_per_element, positions))
        refuse("a window of ", list_text(sizes), ", which is far larger than what it slides over,");
}

Window read_window(NodeContext& node, Tensor x, Shape sizes) {
    const std::size_t axes = sizes.size();
    expect(axes > 0 && x.rank() == axes + 2, "a window of ", list_text(sizes), " does not fit ", x.type());
    Window window{.sizes = std::move(sizes),
                  .strides = window_attribute(node, "strides", axes, 1),
                  .dilations = window_attribute(node, "dilations", axes, 1),
                  .auto_pad = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})};
    if (window.auto_pad.empty()) window.auto_pad = "NOTSET";
    const Integers pads = window_attribute(node, "pads", 2 * axes, 0);
    expect(window.auto_pad == "NOTSET" || window.pads_to_same() || std::ranges::max(pads) == 0,
           "attribute 'pads' contradicts 'auto_pad'");
    for (std::size_t axis = 0; axis < axes; ++axis) {
        window.low.emplace_back(window.pads_to_same() ? 0 : pads[axis]);
        window.high.emplace_back(window.pads_to_same() ? 0 : pads[axes + axis]);
    }
    return window;
}

Window sliding_window(NodeContext& node, Tensor x, Shape sizes) {
    Window window = read_window(node, x, std::move(sizes));
    if (!window.pads_to_same()) return window;
    for (std::size_t axis = 0; axis < window.sizes.size(); ++axis) {
        const Dim size = x.dim(axis + 2);
        const Dim last_start = (ceil_div(size, window.strides[axis]) - 1) * window.strides[axis];
        window.share_padding(axis, max(last_start + window.reach(axis) - size, 0));
    }
    return window;
}

}  // namespace backplane::core::lowering
