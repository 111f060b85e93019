#include "export/translation.hpp"

// A window's padding is an attribute where ONNX allows it, and else a Pad before the operator.

namespace backplane::core::exporting {
namespace {

struct Padding {
    Shape low;
    Shape high;

    bool operator==(const Padding&) const = default;

    [[nodiscard]] bool is_fixed() const {
        return std::ranges::all_of(low, &Dim::is_constant) && std::ranges::all_of(high, &Dim::is_constant);
    }
};

Padding padding_of(const Call& call) {
    return {call.node.dims("low"), call.node.dims("high")};
}

Padding no_padding(const Call& call) {
    const Shape zeros(call.node.dims("low").size(), 0);
    return {zeros, zeros};
}

Tensor padded_input(const Call& call, Padding padding, double fill) {
    padding.low.insert(padding.low.begin(), 2, 0);
    padding.high.insert(padding.high.begin(), 2, 0);
    const Tensor x = call.input(0);
    return padded(call.emit, x, call.emit.scalar(x.element, fill), padding.low, padding.high);
}

SourceAttributes window_attributes(const Call& call, Padding padding) {
    padding.low.insert(padding.low.end(), padding.high.begin(), padding.high.end());
    return {{"strides", call.node.integers("strides")},
            {"dilations", call.node.integers("dilations")},
            {"pads", evaluate(padding.low, {})}};
}

Tensors convolution(const Call& call) {
    if (!is_floating(call.element(0))) return write_pieces(call);
    const Padding padding = padding_of(call);
    Tensors operands = call.inputs();
    if (!padding.is_fixed()) operands[0] = padded_input(call, padding, 0);
    SourceAttributes attributes = window_attributes(call, padding.is_fixed() ? padding : no_padding(call));
    attributes.emplace("group", call.node.integer("groups"));
    const Shape taps(call.shape(1).begin() + 2, call.shape(1).end());
    if (std::ranges::all_of(taps, &Dim::is_constant)) attributes.emplace("kernel_shape", evaluate(taps, {}));
    return {call.emit.apply("Conv", operands, attributes)};
}

/// Whether a pool can have this padding as its attribute. ONNX does not define a window of nothing else.
bool suits_a_pool(const Call& call, const Padding& padding) {
    if (!padding.is_fixed()) return false;
    for (std::size_t axis = 0; axis < padding.low.size(); ++axis) {
        const std::int64_t most = std::max(padding.low[axis].offset(), padding.high[axis].offset());
        const std::int64_t dilation = call.node.integers("dilations")[axis];
        const Dim& size = call.shape(0)[axis + 2];
        const bool may_step_over = dilation == 1 ? size == 0 : !provably_at_most(dilation, size);
        if (most > 0 && (most >= call.node.integers("window")[axis] || may_step_over)) return false;
    }
    return true;
}

SourceAttributes pool_attributes(const Call& call, const Padding& padding) {
    SourceAttributes attributes = window_attributes(call, padding);
    attributes.emplace("kernel_shape", call.node.integers("window"));
    return attributes;
}

Tensors max_pool(const Call& call) {
    if (is_integer(call.element(0)) && size_of(call.element(0)) > 1) return write_pieces(call);
    const Padding padding = padding_of(call);
    if (suits_a_pool(call, padding)) {
        return {call.emit.apply("MaxPool", call.inputs(), pool_attributes(call, padding))};
    }
    const Tensor x = padded_input(call, padding, -std::numeric_limits<double>::infinity());
    return {call.emit.apply("MaxPool", {x}, pool_attributes(call, no_padding(call)))};
}

Tensors average_pool(const Call& call) {
    const Padding padding = padding_of(call);
    Padding counted = padding;
    Padding rest = padding;
    for (std::size_t axis = 0; axis < padding.low.size(); ++axis) {
        counted.low[axis] = min(padding.low[axis], call.node.dims("counted_low")[axis]);
        counted.high[axis] = min(padding.high[axis], call.node.dims("counted_high")[axis]);
        rest.low[axis] = padding.low[axis] - counted.low[axis];
        rest.high[axis] = padding.high[axis] - counted.high[axis];
    }
    if (counted == padding && suits_a_pool(call, padding)) {
        SourceAttributes attributes = pool_attributes(call, padding);
        attributes.emplace("count_include_pad", std::int64_t{1});
        return {call.emit.apply("AveragePool", call.inputs(), attributes)};
    }
    if (!suits_a_pool(call, rest)) return write_pieces(call);
    return {call.emit.apply("AveragePool", {padded_input(call, counted, 0)}, pool_attributes(call, rest))};
}

}  // namespace

Translations window_translations() {
    return {{Op::convolution, convolution}, {Op::max_pool, max_pool}, {Op::average_pool, average_pool}};
}

}  // namespace backplane::core::exporting
