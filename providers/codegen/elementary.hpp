#pragma once

#include "codegen/loop_ir.hpp"

// What C's library gives a processor, for targets whose own functions overflow, lose accuracy or are
// undefined for some arguments. It relies only on sums and products being rounded to nearest, and on
// integers.

namespace backplane::codegen {

/// `div`, `log`, `sin`, `cos`, `pow` and `atan2` of f32, and `rem` of f32 and f64. Nothing for anything else.
/// A function of one argument ignores `y`.
std::optional<ir::Value> emit_elementary(Op op, ir::Value x, ir::Value y);

}  // namespace backplane::codegen
