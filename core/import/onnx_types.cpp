#include "import/onnx_types.hpp"

#include <algorithm>

namespace backplane::core {
namespace {

struct OnnxType {
    std::string_view name;
    std::optional<DataType> type;
};

/// Indexed by ONNX's number.
constexpr std::array onnx_types = std::to_array<OnnxType>({
    {"undefined"},
    {"float", DataType::f32},
    {"uint8", DataType::u8},
    {"int8", DataType::i8},
    {"uint16", DataType::u16},
    {"int16", DataType::i16},
    {"int32", DataType::i32},
    {"int64", DataType::i64},
    {"string"},
    {"bool", DataType::boolean},
    {"float16", DataType::f16},
    {"double", DataType::f64},
    {"uint32", DataType::u32},
    {"uint64", DataType::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DataType::bf16},
    {"float8e4m3fn", DataType::f8e4m3fn},
    {"float8e4m3fnuz", DataType::f8e4m3fnuz},
    {"float8e5m2", DataType::f8e5m2},
    {"float8e5m2fnuz", DataType::f8e5m2fnuz},
    {"uint4", DataType::u4},
    {"int4", DataType::i4},
    {"float4e2m1", DataType::f4e2m1},
    {"float8e8m0", DataType::f8e8m0},
    {"uint2", DataType::u2},
    {"int2", DataType::i2},
});

}  // namespace

DataType data_type_from_onnx(std::int64_t number) {
    if (number < 0 || number >= std::ssize(onnx_types)) {
        fail(ErrorCode::unsupported, "element type number ", number, " is not supported");
    }
    const OnnxType& entry = onnx_types.at(number);
    if (!entry.type) fail(ErrorCode::unsupported, "element type ", entry.name, " is not supported");
    return *entry.type;
}

std::int32_t data_type_to_onnx(DataType type) {
    const auto* found = std::ranges::find(onnx_types, std::optional(type), &OnnxType::type);
    if (found == onnx_types.end()) fail(ErrorCode::unsupported, "ONNX has no ", type);
    return static_cast<std::int32_t>(found - onnx_types.begin());
}

std::optional<std::int64_t> onnx_type_number(std::string_view name) {
    const auto* found = std::ranges::find(onnx_types, name, &OnnxType::name);
    if (found == onnx_types.end()) return std::nullopt;
    return found - onnx_types.begin();
}

}  // namespace backplane::core
