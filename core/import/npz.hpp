#pragma once

#include "import/tensor_file.hpp"

// NumPy's .npz format: a zip archive of .npy files.

namespace backplane::core {

/// In the archive's order. The elements may point into `content`.
std::vector<NamedTensor> parse_npz(const Weight& content);

void write_npz(const std::filesystem::path& archive, std::span<const NamedTensor> arrays);

}  // namespace backplane::core
