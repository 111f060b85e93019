#pragma once

#include <filesystem>
#include <string>

#include "import/source_model.hpp"

namespace backplane::core {

struct NamedTensor {
    std::string name;  ///< Empty if the file has none, as .npy files never do.
    ConstantTensor tensor;
};

/// Reads a NumPy .npy file or an ONNX TensorProto (.pb), whichever the content is. The elements are a
/// row-major copy, so the file may be overwritten afterwards.
NamedTensor read_tensor_file(const std::filesystem::path& file);

/// Writes the format that the extension names: .npy, which drops the name and has no bf16, or .pb.
void write_tensor_file(const std::filesystem::path& file, const NamedTensor& tensor);

}  // namespace backplane::core
