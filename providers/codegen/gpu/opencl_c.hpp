#pragma once

#include "codegen/gpu/target.hpp"

// Kernels in OpenCL C 1.2 with Intel's subgroups.
//
// The parameters are the number of workgroups, the scalars, and then the buffers. Each has 64 bits.
// Workgroups are numbered along x and then y.

namespace backplane::codegen::gpu {

inline constexpr const char* opencl_kernel_name = "run_step";

/// The one size that all of Intel's GPUs have.
inline constexpr std::int64_t opencl_subgroup = 16;

Target opencl_target(bool has_fp64);
std::string print_opencl(const ir::Function& function, std::int64_t threads);

}  // namespace backplane::codegen::gpu
