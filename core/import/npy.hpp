#pragma once

#include "import/source_model.hpp"

// NumPy's .npy format, versions 1 to 3.

namespace backplane::core {

bool is_npy(std::span<const std::byte> content);

/// The elements are a copy, row-major and little-endian whatever the file's are.
ConstantTensor parse_npy(std::span<const std::byte> content);

/// What precedes the elements in a file.
std::string npy_header(const TensorType& type);

}  // namespace backplane::core
