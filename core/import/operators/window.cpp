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

Window read_window(NodeContext& node, Tensor x, Shape sizes) {
    const std::size_t axes = sizes.size();
    expect(axes > 0 && x.rank() == axes + 2, "a window of ", list_text(sizes), " does not fit ", x.type());
    const auto list = [&](std::string_view name, std::size_t count, std::int64_t least) {
        Integers values = node.integers(name, Integers(count, least));
        expect(values.size() == count && std::ranges::min(values) >= least, "attribute '", name, "' is ",
               list_text(values), ", but needs ", count, " entries of at least ", least);
        return values;
    };
    Window window{.sizes = std::move(sizes),
                  .strides = list("strides", axes, 1),
                  .dilations = list("dilations", axes, 1),
                  .auto_pad = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""})};
    if (window.auto_pad.empty()) window.auto_pad = "NOTSET";
    const Integers pads = list("pads", 2 * axes, 0);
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
