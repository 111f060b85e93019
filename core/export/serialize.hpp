#pragma once

#include "import/external_data.hpp"
#include "import/source_model.hpp"

namespace backplane::core::exporting {

using ValueTypes = std::map<std::string, TensorType, std::less<>>;

/// The bytes of an ONNX file. The model has no functions. Results of nodes are declared too if they are in
/// `types`. A dimension that is an expression is named by its text.
std::string serialize(const SourceModel& model, const ValueTypes& types = {});
/// The same with each large tensor in a file of its own, which is added to `files` without a copy.
std::string serialize_with_external_data(const SourceModel& model, ExternalData::Files& files);

/// Dimensions become numbers, or else texts.
SourceAttributes source_attributes(const Attributes& attributes);

inline Declaration declaration(std::string name, const TensorType& type) {
    return {std::move(name), type.element, type.shape};
}

}  // namespace backplane::core::exporting
