#pragma once

#include "codegen/gpu/target.hpp"

namespace backplane::codegen::gpu {

/// Tensor cores or matrix cores, in one precision.
struct MatrixUnit {
    FragmentShape shape;
    /// C++ that defines the type of a panel's elements, the types `Left`, `Right` and `Sums`, and the
    /// functions `load_left`, `load_right`, `add_product` and `store_sums`.
    std::string source;
};

using MatrixUnits = std::map<Precision, MatrixUnit>;

/// `capability` is 90 for sm_90.
MatrixUnits cuda_matrix_units(int capability);
/// `architecture` is such as gfx942.
MatrixUnits hip_matrix_units(std::string_view architecture);

}  // namespace backplane::codegen::gpu
