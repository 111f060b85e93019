#pragma once

#include "codegen/element_emitter.hpp"
#include "codegen/footprint.hpp"

// Loops follow memory, and new tensors are laid out as their loops run. That alone makes activations
// channels-last between convolutions, and spares attention its transposes.

namespace backplane::codegen {

/// The axes of a group's frame in the order that walks its main tensor most nearly in sequence.
AxisOrder choose_loop_order(const AccessMap& map, const FusionPlan& plan, const Layouts& layouts,
                            const Footprint& footprint);

/// The layout in which loops in `order` write the group's root most nearly in sequence.
AxisOrder layout_following(const Footprint& footprint, const AxisOrder& order);

/// Splits `indices` into runs along which all `expressions` advance as they would along a single axis.
/// Indices of extent 1 are left out.
std::vector<Coordinates> merge_axes(const Coordinates& indices, const std::vector<Dim>& expressions);

}  // namespace backplane::codegen
