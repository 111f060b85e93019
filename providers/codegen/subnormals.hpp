#pragma once

#include "codegen/loop_ir.hpp"

// IEEE 754's gradual underflow, for targets whose float instructions take subnormal numbers for zero.
// Arithmetic costs a test and a branch that is hardly ever taken.

namespace backplane::codegen {

/// Whether values of its type need the functions below.
inline bool flushes(ir::Value x) {
    const ir::Abilities& abilities = x.builder->abilities();
    return x.type.element == DataType::f32 ? abilities.flushes_f32
                                           : x.type.element == DataType::f64 && abilities.flushes_f64;
}

/// `add`, `sub`, `mul` and `floor`. Nothing for anything else.
std::optional<ir::Value> emit_gradual(Op op, ir::Value x, ir::Value y);
/// `root` and `divide` need only be right for normal numbers.
ir::Value gradual_root(ir::Value x, ir::Value (*root)(ir::Value));
ir::Value gradual_quotient(ir::Value x, ir::Value y, ir::Value (*divide)(ir::Value, ir::Value));

/// These two take any type, and are the plain instructions wherever those suffice.
ir::Value gradual_compare(Comparison comparison, ir::Value x, ir::Value y);
ir::Value gradual_cast(ir::Value x, DataType to);

}  // namespace backplane::codegen
