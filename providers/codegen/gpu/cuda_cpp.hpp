#pragma once

#include "codegen/gpu/target.hpp"

// Kernels in CUDA C++ and in HIP's, which need no header.
//
// The parameters are the number of workgroups, the scalars, and then the buffers. Workgroups are numbered
// along x and then y. The compiler must not fuse products into sums.

namespace backplane::codegen::gpu {

inline constexpr const char* cuda_kernel_name = "step";

std::string print_cuda(const ir::Function& function, std::int64_t threads);
std::string print_hip(const ir::Function& function, std::int64_t threads);

}  // namespace backplane::codegen::gpu
