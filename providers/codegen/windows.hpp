#pragma once

#include <backplane/graph/builder.hpp>

// The views that make a convolution a matrix product.

namespace backplane::codegen {

Shape joined(Shape first, std::span<const Dim> second);

/// The axes 0 to `rank` - 1 with `from` moved to position `to`.
Integers moving_axis(std::size_t rank, std::size_t from, std::size_t to);

/// For a gather to `shape`: the position along `outer` times its step, plus that along `inner` times its.
ValueId window_index(GraphBuilder& build, const Shape& shape, std::size_t outer, const Dim& outer_step,
                     std::size_t inner, const Dim& inner_step);

/// `image`, with `border` around it, as [groups, batch, positions..., taps..., channels of the group].
ValueId windows_of(GraphBuilder& build, const Node& convolution, ValueId image, ValueId border,
                   const Shape& filter);

/// From [groups, batch, positions..., outputs of the group] to the convolution's result.
ValueId as_image(GraphBuilder& build, const Node& convolution, ValueId sums);

/// From one element for each output channel to the shape that broadcasts along the result's other axes.
ValueId per_channel(GraphBuilder& build, const Node& convolution, ValueId x);

}  // namespace backplane::codegen
