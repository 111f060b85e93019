#pragma once

#include <optional>
#include <string_view>

namespace backplane::core {

// Both complete the sentence "The file ..." with what it is and what to do about it.

/// Recognises what a download leaves behind when it does not fetch the real file.
std::optional<std::string_view> describe_placeholder(std::string_view content);

/// Recognises placeholders, and the formats that people mistake for ONNX. A few first bytes prove
/// little, so ask only about content that has failed to parse.
std::optional<std::string_view> describe_foreign_file(std::string_view content);

}  // namespace backplane::core
