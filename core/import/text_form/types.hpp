#pragma once

#include "import/external_data.hpp"
#include "import/onnx_conventions.hpp"
#include "import/text_form/scanner.hpp"

// Types and tensors in ONNX's text form.

namespace backplane::core::text_form {

/// A type as it is written. One that is not supported is an error only where it matters.
struct WrittenType {
    Token start;
    std::int64_t element = 0;  ///< ONNX's number, or 0.
    std::optional<std::vector<DeclaredDimension>> shape;
    bool is_sequence = false;
    bool is_optional = false;
    std::string_view refusal;
};

/// Tells `float x` from an input that is merely called `float`.
bool is_at_typed_name(const Scanner& scanner);
bool names_a_type(const Token& token);

WrittenType read_type(Scanner& scanner);
Declaration declare(const Scanner& scanner, const WrittenType& type, const std::string& name);

/// Reads what follows a tensor's type and name: elements in braces, or external data in brackets.
ConstantTensor read_tensor(Scanner& scanner, const WrittenType& type, ExternalData& external_data);

/// Reads `["key": "value", ...]`.
ExternalData::Entries read_entries(Scanner& scanner);

}  // namespace backplane::core::text_form
