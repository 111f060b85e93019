#pragma once

#include "codegen/loop_ir.hpp"

// LLVM's names for the instructions that only some processors have.

namespace backplane::codegen {

/// Its parameters and result have the bits of the instruction's, cut into other lanes.
struct VectorIntrinsic {
    std::string name;
    std::vector<ir::Type> parameters;
    ir::Type result;
};

/// For `pair_products`, `byte_pair_products` and `quad_products`.
VectorIntrinsic product_intrinsic(const ir::Instruction& instruction);

std::string_view matrix_intrinsic(ir::MatrixStep step);

/// The constant that `MatrixStep::acquire` points to.
std::string matrix_configuration();

}  // namespace backplane::codegen
