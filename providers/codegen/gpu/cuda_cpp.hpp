#pragma once

#include "codegen/gpu/matrix_units.hpp"

// Kernels in CUDA C++ and in HIP's, which need no header.
//
// The parameters are the number of workgroups, the scalars, and then the buffers. Workgroups are numbered
// along x and then y. The compiler must not fuse products into sums.

namespace backplane::codegen::gpu {

inline constexpr const char* cuda_kernel_name = "step";

/// What sets one kind of GPU apart from the others.
struct Architecture {
    std::int64_t subgroup;
    std::string_view shuffle_xor;  ///< See `Dialect`.
    MatrixUnits matrix_units;

    [[nodiscard]] Target target() const;
    [[nodiscard]] std::string print(Precision precision, const ir::Function& function,
                                    std::int64_t threads) const;
};

}  // namespace backplane::codegen::gpu
