#include "import/tensor_proto.hpp"

#include <cstring>

#include "import/onnx_types.hpp"
#include "import/protobuf.hpp"
#include "import/stored_tensor.hpp"

namespace backplane::core {
namespace {

using protobuf::repeated;
using protobuf::text;

/// ONNX stores narrow elements in the low bytes of wider numbers.
template <typename Number>
Weight narrowed(std::span<const Number> numbers, std::size_t width) {
    std::vector<std::byte> bytes(numbers.size() * width);
    for (std::size_t i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
    return make_weight(std::move(bytes));
}

Weight typed_elements(const onnx_TensorProto* message, DataType type) {
    switch (type) {
        case DataType::f32: return copy_to_weight(repeated(onnx_TensorProto_float_data, message));
        case DataType::f64: return copy_to_weight(repeated(onnx_TensorProto_double_data, message));
        case DataType::i64: return copy_to_weight(repeated(onnx_TensorProto_int64_data, message));
        case DataType::u32:
        case DataType::u64: return narrowed(repeated(onnx_TensorProto_uint64_data, message), size_of(type));
        default: return narrowed(repeated(onnx_TensorProto_int32_data, message), size_of(type));
    }
}

Weight raw_elements(const onnx_TensorProto* message, const Weight& source) {
    const upb_StringView view = onnx_TensorProto_raw_data(message);
    const std::span<const std::byte> raw = std::as_bytes(std::span(view.data, view.size));
    const std::span<const std::byte> whole = source->bytes();
    // upb may copy a string instead of pointing into its input.
    const std::less_equal<> precedes;
    const bool in_place =
        precedes(whole.data(), raw.data()) && precedes(raw.data() + raw.size(), whole.data() + whole.size());
    return in_place ? part_of(source, raw) : copy_to_weight(raw);
}

ExternalData::Entries external_entries(const onnx_TensorProto* message) {
    ExternalData::Entries entries;
    for (const auto* entry : repeated(onnx_TensorProto_external_data, message)) {
        entries[text(onnx_StringStringEntryProto_key(entry))] =
            text(onnx_StringStringEntryProto_value(entry));
    }
    return entries;
}

}  // namespace

ConstantTensor decode_tensor_proto(const onnx_TensorProto* message, const Weight& source,
                                   ExternalData& external_data) {
    const TensorType type = stored_type(data_type_from_onnx(onnx_TensorProto_data_type(message)),
                                        repeated(onnx_TensorProto_dims, message));
    if (onnx_TensorProto_data_location(message) == onnx_TensorProto_EXTERNAL) {
        return stored_tensor(type, external_data.read(external_entries(message), type.byte_size().offset()));
    }
    const bool is_raw = onnx_TensorProto_raw_data(message).size > 0;
    return stored_tensor(type,
                         is_raw ? raw_elements(message, source) : typed_elements(message, type.element));
}

std::optional<NamedTensor> parse_tensor_proto(const Weight& bytes, ExternalData& external_data) {
    const protobuf::Arena arena;
    onnx_TensorProto* message = protobuf::made(onnx_TensorProto_new(arena.get()));
    if (!protobuf::decode(bytes->bytes(), message, onnx__TensorProto_msg_init, arena) ||
        !onnx_TensorProto_has_data_type(message))
        return std::nullopt;
    return NamedTensor{text(onnx_TensorProto_name(message)),
                       decode_tensor_proto(message, bytes, external_data)};
}

void encode_tensor_proto(const NamedTensor& named, onnx_TensorProto* message, const protobuf::Arena& arena) {
    const std::string_view elements = as_text(named.tensor.elements->bytes());
    for (const Dim& dim : named.tensor.type.shape) {
        if (!onnx_TensorProto_add_dims(message, dim.offset(), arena.get())) throw std::bad_alloc();
    }
    onnx_TensorProto_set_data_type(message, data_type_to_onnx(named.tensor.type.element));
    if (!named.name.empty()) onnx_TensorProto_set_name(message, {named.name.data(), named.name.size()});
    onnx_TensorProto_set_raw_data(message, {elements.data(), elements.size()});
}

std::string serialize_tensor_proto(const NamedTensor& named) {
    const protobuf::Arena arena;
    onnx_TensorProto* message = protobuf::made(onnx_TensorProto_new(arena.get()));
    encode_tensor_proto(named, message, arena);
    return protobuf::serialize(onnx_TensorProto_serialize, message, arena);
}

}  // namespace backplane::core
