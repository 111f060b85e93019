#pragma once

#include "codegen/tracing_builder.hpp"

namespace backplane::codegen {

/// An equal value in which the pointwise work that made `value` comes after its transposes and slices.
/// Those then apply to the narrow tensors that the work starts from.
ValueId sink_views(TracingBuilder& build, ValueId value);

/// Whether `sink_views` goes on below this node: it is pointwise, and its result is no tensor of bytes.
bool widens(TracingBuilder& build, const Node& node);

}  // namespace backplane::codegen
