#pragma once

#include "import/source_model.hpp"

namespace backplane::core::exporting {

using ValueTypes = std::map<std::string, TensorType, std::less<>>;

/// The bytes of an ONNX file. The model has no functions, and its ports are tensors of known types. Results
/// of nodes are declared too if they are in `types`. A dimension that is an expression is named by its text.
std::string serialize(const SourceModel& model, const ValueTypes& types = {});

/// Dimensions become numbers, or else texts.
SourceAttributes source_attributes(const Attributes& attributes);

inline Declaration declaration(std::string name, const TensorType& type) {
    return {std::move(name), type.element, type.shape};
}

}  // namespace backplane::core::exporting
