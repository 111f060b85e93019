#pragma once

#include "tensors.hpp"

namespace backplane::cli {

struct Conversion {
    Tensor tensor;
    bool is_rounded = false;
};

/// A copy in another element type, with the same numbers. Only from one floating type to another may they be
/// rounded, and then not to infinity. The error names the first element that would change.
Conversion convert(const Tensor& tensor, DataType element);

}  // namespace backplane::cli
