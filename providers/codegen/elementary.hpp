#pragma once

#include "codegen/loop_ir.hpp"

// What C's library gives a processor, for targets whose own functions overflow, lose accuracy or are
// undefined for some arguments. They take f32 and f64, and rely only on integers and on sums and products
// being rounded to nearest. The polynomials are Taylor's, on ranges that are narrow enough for them.

namespace backplane::codegen::elementary {

ir::Value divide(ir::Value x, ir::Value y);
ir::Value sqrt(ir::Value x);
ir::Value remainder(ir::Value x, ir::Value y);

ir::Value exp(ir::Value x);
ir::Value tanh(ir::Value x);
ir::Value erf(ir::Value x);
ir::Value log(ir::Value x);
ir::Value pow(ir::Value x, ir::Value y);

ir::Value sin(ir::Value x);
ir::Value cos(ir::Value x);
ir::Value atan2(ir::Value y, ir::Value x);

}  // namespace backplane::codegen::elementary
