#pragma once

#include "codegen/loop_ir.hpp"

namespace backplane::codegen::gpu {

/// Computes nothing twice and nothing in vain. That keeps a row in registers from one pass to the next, and
/// makes the code short enough to read. Parameters all stay.
ir::Function clean_up(ir::Function function);

/// By buffer parameter: whether the function stores to it.
std::vector<bool> find_written_buffers(const ir::Function& function);

bool uses_subgroups(const ir::Function& function);

}  // namespace backplane::codegen::gpu
