#pragma once

#include "codegen/access_map.hpp"
#include "codegen/loop_ir.hpp"

// The primitives' exact semantics, built from the loop IR's machine-like instructions.

namespace backplane::codegen {

/// Only `cast`, `bitcast` and `select` may have operands that are halves.
ir::Value emit_pointwise(const AccessMap& map, const Node& node, const std::vector<ir::Value>& operands);

ir::Value combine(Combiner combiner, ir::Value accumulated, ir::Value next);
ir::Value identity_of(ir::Builder& code, Combiner combiner, DataType element);
/// Combines the lanes of a vector whose length is a power of two.
ir::Value combine_lanes(Combiner combiner, ir::Value vector);

}  // namespace backplane::codegen
