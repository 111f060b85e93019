#pragma once

#include <string>

#include "codegen/loop_ir.hpp"

namespace backplane::codegen {

/// The name of the one function that a printed module exports.
inline constexpr std::string_view llvm_entry_name = "kernel";

/// A module of LLVM IR for any target, which defines
///
///     void kernel(void* const* buffers, const int64_t* scalars);
///
/// It may call the C library's mathematical functions. `aggressive` lets LLVM reassociate and contract
/// floating-point arithmetic.
std::string print_llvm(const ir::Function& function, bool aggressive);

}  // namespace backplane::codegen
