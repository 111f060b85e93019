#pragma once

#include "codegen/cpu/product_builder.hpp"

namespace backplane::codegen::cpu {

/// Packs a matrix of weights that is computed from narrower **codes**, and from **parameters** that whole
/// blocks of them share, such as scales. Only those are stored. Nothing if the matrix is not of that kind.
std::optional<Panels> pack_encoded(ProductBuilder& build, ValueId matrix, std::int64_t width);

/// Whether `pack_encoded` would succeed.
bool is_encoded(ProductBuilder& build, ValueId matrix);

}  // namespace backplane::codegen::cpu
