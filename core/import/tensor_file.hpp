#pragma once

#include <filesystem>
#include <string>

#include "import/source_model.hpp"
#include "support/value_kind.hpp"

// Files of tensors, sequences and optionals: NumPy's .npy and .npz, and ONNX's .pb.

namespace backplane::core {

struct NamedTensor {
    std::string name;  ///< Empty if the file has none, as .npy files never do.
    ConstantTensor tensor;
};

struct StoredValue {
    ValueKind kind = ValueKind::nothing;
    std::vector<NamedTensor> tensors;
};

/// What the caller expects of a file. A .pb file does not say which message it holds.
struct ValueForm {
    bool is_sequence = false;
    bool is_optional = false;
};

/// Goes by the content, not the extension. As a sequence, a .npz file gives all its arrays, whatever their
/// types. The elements are row-major and may be mapped, so copy them before the file is overwritten.
StoredValue read_value_file(const std::filesystem::path& file, ValueForm form);
StoredValue parse_value_file(const std::filesystem::path& file, const Weight& content, ValueForm form);
NamedTensor read_tensor_file(const std::filesystem::path& file);

/// Writes the format that the extension names. The arrays of a sequence in a .npz file are arr_0, arr_1, ...
void write_value_file(const std::filesystem::path& file, const StoredValue& value, const std::string& name,
                      bool is_optional);
void write_tensor_file(const std::filesystem::path& file, const NamedTensor& tensor);

}  // namespace backplane::core
