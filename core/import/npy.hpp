#pragma once

#include "import/source_model.hpp"

// NumPy's .npy format, versions 1 to 3.

namespace backplane::core {

bool is_npy(std::span<const std::byte> content);

/// The elements are row-major and little-endian. If the file's are too, they point into it.
ConstantTensor parse_npy(const Weight& file);

void check_numpy_has(DataType element);

/// What precedes the elements in a file.
std::string npy_header(const TensorType& type);

}  // namespace backplane::core
