#pragma once

#include "import/external_data.hpp"
#include "import/tensor_file.hpp"

// ONNX's SequenceProto and OptionalProto. The parsers give nothing if the bytes are not that message.

namespace backplane::core {

std::optional<StoredValue> parse_sequence_proto(const Weight& bytes, ExternalData& external_data);
std::optional<StoredValue> parse_optional_proto(const Weight& bytes, ExternalData& external_data);

std::string serialize_sequence_proto(const StoredValue& value, const std::string& name);
std::string serialize_optional_proto(const StoredValue& value, const std::string& name);

}  // namespace backplane::core
