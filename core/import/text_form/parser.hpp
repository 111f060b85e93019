#pragma once

#include "import/external_data.hpp"
#include "import/source_model.hpp"

// ONNX's text form: the syntax of onnx.parser and onnx.printer.

namespace backplane::core::text_form {

/// Goes by the first few tokens, so ask only about content that is no binary model.
bool looks_like_a_model(std::string_view content);

SourceModel parse_model(std::string_view content, const ExternalData& data);

}  // namespace backplane::core::text_form
