#include "import/value_proto.hpp"

#include <onnx/onnx-data.upb.h>

#include "import/messages.hpp"
#include "import/protobuf.hpp"
#include "import/tensor_proto.hpp"

namespace backplane::core {
namespace {

using protobuf::made;

[[noreturn]] void refuse_content() {
    fail(ErrorCode::unsupported, "it holds maps, sparse tensors or nested values, which are not supported");
}

NamedTensor decode_named(const onnx_TensorProto* message, const Weight& source, ExternalData& external_data) {
    return {protobuf::text(onnx_TensorProto_name(message)),
            decode_tensor_proto(message, source, external_data)};
}

StoredValue decode_sequence(const onnx_SequenceProto* message, const Weight& source,
                            ExternalData& external_data) {
    if (onnx_SequenceProto_elem_type(message) > onnx_SequenceProto_TENSOR) refuse_content();
    const auto tensors = protobuf::repeated(onnx_SequenceProto_tensor_values, message);
    StoredValue sequence{ValueKind::sequence, {}};
    sequence.tensors.reserve(tensors.size());
    for (const onnx_TensorProto* tensor : tensors) {
        concerning(concatenate("tensor ", sequence.tensors.size()), [&] {
            sequence.tensors.push_back(decode_named(tensor, source, external_data));
            const DataType element = sequence.tensors.back().tensor.type.element;
            const DataType first = sequence.tensors.front().tensor.type.element;
            expect(element == first, "it holds ", element, ", but the sequence starts with ", first);
        });
    }
    return sequence;
}

void encode_sequence(const StoredValue& value, onnx_SequenceProto* message, const protobuf::Arena& arena) {
    onnx_SequenceProto_set_elem_type(message, onnx_SequenceProto_TENSOR);
    for (const NamedTensor& tensor : value.tensors) {
        encode_tensor_proto(tensor, made(onnx_SequenceProto_add_tensor_values(message, arena.get())), arena);
    }
}

/// A TensorProto parses as either message, as an empty one with unknown fields.
template <typename Message>
bool decode_exactly(const Weight& bytes, Message* message, const upb_MiniTable& layout,
                    const protobuf::Arena& arena) {
    return !bytes->bytes().empty() && protobuf::decode(bytes->bytes(), message, layout, arena) &&
           !upb_Message_HasUnknown(UPB_UPCAST(message));
}

}  // namespace

std::optional<StoredValue> parse_sequence_proto(const Weight& bytes, ExternalData& external_data) {
    const protobuf::Arena arena;
    onnx_SequenceProto* message = made(onnx_SequenceProto_new(arena.get()));
    if (!decode_exactly(bytes, message, onnx__SequenceProto_msg_init, arena) ||
        !onnx_SequenceProto_has_elem_type(message) ||
        !protobuf::repeated(onnx_SequenceProto_sparse_tensor_values, message).empty()) {
        return std::nullopt;
    }
    return decode_sequence(message, bytes, external_data);
}

std::optional<StoredValue> parse_optional_proto(const Weight& bytes, ExternalData& external_data) {
    const protobuf::Arena arena;
    onnx_OptionalProto* message = made(onnx_OptionalProto_new(arena.get()));
    if (!decode_exactly(bytes, message, onnx__OptionalProto_msg_init, arena) ||
        onnx_OptionalProto_has_sparse_tensor_value(message)) {
        return std::nullopt;
    }
    if (const onnx_TensorProto* tensor = onnx_OptionalProto_tensor_value(message)) {
        return StoredValue{ValueKind::tensor, {decode_named(tensor, bytes, external_data)}};
    }
    if (const onnx_SequenceProto* sequence = onnx_OptionalProto_sequence_value(message)) {
        return decode_sequence(sequence, bytes, external_data);
    }
    if (onnx_OptionalProto_has_map_value(message) || onnx_OptionalProto_has_optional_value(message)) {
        refuse_content();
    }
    return StoredValue{ValueKind::nothing, {}};
}

std::string serialize_sequence_proto(const StoredValue& value, const std::string& name) {
    const protobuf::Arena arena;
    onnx_SequenceProto* message = made(onnx_SequenceProto_new(arena.get()));
    if (!name.empty()) onnx_SequenceProto_set_name(message, {name.data(), name.size()});
    encode_sequence(value, message, arena);
    return protobuf::serialize(onnx_SequenceProto_serialize, message, arena);
}

std::string serialize_optional_proto(const StoredValue& value, const std::string& name) {
    const protobuf::Arena arena;
    onnx_OptionalProto* message = made(onnx_OptionalProto_new(arena.get()));
    if (!name.empty()) onnx_OptionalProto_set_name(message, {name.data(), name.size()});
    onnx_OptionalProto_set_elem_type(message, onnx_OptionalProto_UNDEFINED);
    if (value.kind == ValueKind::tensor) {
        onnx_OptionalProto_set_elem_type(message, onnx_OptionalProto_TENSOR);
        encode_tensor_proto(value.tensors.front(),
                            made(onnx_OptionalProto_mutable_tensor_value(message, arena.get())), arena);
    } else if (value.kind == ValueKind::sequence) {
        onnx_OptionalProto_set_elem_type(message, onnx_OptionalProto_SEQUENCE);
        encode_sequence(value, made(onnx_OptionalProto_mutable_sequence_value(message, arena.get())), arena);
    }
    return protobuf::serialize(onnx_OptionalProto_serialize, message, arena);
}

}  // namespace backplane::core
