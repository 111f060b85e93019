#pragma once

#include "import/lowering/node_context.hpp"

namespace backplane::core::lowering {

/// How a convolution or a pool slides over the spatial axes, which follow the batch and the channels.
struct Window {
    Shape sizes;
    Integers strides;
    Integers dilations;
    Shape low;
    Shape high;
    std::string_view auto_pad;

    [[nodiscard]] bool pads_to_same() const { return auto_pad.starts_with("SAME"); }
    /// The distance from a window's first element to just after its last.
    [[nodiscard]] Dim reach(std::size_t axis) const { return ((sizes[axis] - 1) * dilations[axis]) + 1; }
    /// Splits `total` into `low` and `high`. An odd one goes low, unless `auto_pad` is SAME_UPPER.
    void share_padding(std::size_t axis, const Dim& total);
    /// Those that `convolution` and the pools have in common.
    [[nodiscard]] Attributes attributes() const;
};

/// An attribute of `count` entries, which are `least` if it is absent and are never less.
Integers window_attribute(NodeContext& node, std::string_view name, std::size_t count, std::int64_t least);
/// The required attribute "kernel_shape" of a pool over `x`.
Shape kernel_shape(NodeContext& node, Tensor x);
/// Each position of a pool's window takes a step, so one that is nearly all padding could take hours.
void refuse_vast_window(Tensor x, const Shape& sizes);

/// Reads the attributes as they are. The padding is zero unless `auto_pad` is NOTSET.
Window read_window(NodeContext& node, Tensor x, Shape sizes);
/// Also works out the padding that `auto_pad` asks for when sliding over `x`.
Window sliding_window(NodeContext& node, Tensor x, Shape sizes);

}  // namespace backplane::core::lowering
