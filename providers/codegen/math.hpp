#pragma once

#include "codegen/loop_ir.hpp"

// Branch-free f32 functions for whole vectors. Their relative error is below 5e-7 wherever the result is
// a normal number; NaN stays NaN, and the limits (0, infinity, 1 and -1) are reached exactly.

namespace backplane::codegen {

using Coefficients = std::initializer_list<double>;  ///< From the highest degree down.

ir::Value polynomial(ir::Value x, Coefficients coefficients);
/// The polynomial with `coefficient(n)` for each degree n below `terms`.
ir::Value series(ir::Value x, int terms, const std::function<double(int)>& coefficient);
double factorial(int number);
/// `exponent` is a signed integer as wide as `x`, and within twice the range of its normal numbers.
ir::Value times_power_of_two(ir::Value x, ir::Value exponent);

ir::Value exp_f32(ir::Value x);
/// Faster, and gives 0 in place of a subnormal number.
ir::Value exp_of_nonpositive_f32(ir::Value x);
ir::Value tanh_f32(ir::Value x);
ir::Value erf_f32(ir::Value x);

}  // namespace backplane::codegen
