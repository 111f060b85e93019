#pragma once

#include "import/external_data.hpp"
#include "import/tensor_file.hpp"

struct onnx_TensorProto;

namespace backplane::core {

namespace protobuf {
class Arena;
}

/// `message` was parsed from `source`, into which the result may point.
ConstantTensor decode_tensor_proto(const onnx_TensorProto* message, const Weight& source,
                                   ExternalData& external_data);

/// Absent if the bytes are no TensorProto.
std::optional<NamedTensor> parse_tensor_proto(const Weight& bytes, ExternalData& external_data);

/// Fills an empty `message`, which then points into `named`.
void encode_tensor_proto(const NamedTensor& named, onnx_TensorProto* message, const protobuf::Arena& arena);

std::string serialize_tensor_proto(const NamedTensor& named);

}  // namespace backplane::core
