#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string_view>
#include <type_traits>

#include <backplane/error.hpp>

namespace backplane {

enum class DataType : bp_data_type {
    boolean = BP_BOOL,
    i8 = BP_I8,
    i16 = BP_I16,
    i32 = BP_I32,
    i64 = BP_I64,
    u8 = BP_U8,
    u16 = BP_U16,
    u32 = BP_U32,
    u64 = BP_U64,
    f16 = BP_F16,
    bf16 = BP_BF16,
    f32 = BP_F32,
    f64 = BP_F64,
    f8e4m3fn = BP_F8E4M3FN,
    f8e4m3fnuz = BP_F8E4M3FNUZ,
    f8e5m2 = BP_F8E5M2,
    f8e5m2fnuz = BP_F8E5M2FNUZ,
    f8e8m0 = BP_F8E8M0,
    f4e2m1 = BP_F4E2M1,
    i4 = BP_I4,
    u4 = BP_U4,
    i2 = BP_I2,
    u2 = BP_U2,
};

enum class NumberKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct DataTypeInfo {
    DataType type;
    std::string_view name;
    NumberKind kind;
    std::size_t bytes;  ///< Rounded up.
    std::size_t bits = 8 * bytes;
};

/// The types that operations compute in.
inline constexpr std::array data_types = std::to_array<DataTypeInfo>({
    {DataType::boolean, "bool", NumberKind::boolean, 1},
    {DataType::i8, "i8", NumberKind::signed_integer, 1},
    {DataType::i16, "i16", NumberKind::signed_integer, 2},
    {DataType::i32, "i32", NumberKind::signed_integer, 4},
    {DataType::i64, "i64", NumberKind::signed_integer, 8},
    {DataType::u8, "u8", NumberKind::unsigned_integer, 1},
    {DataType::u16, "u16", NumberKind::unsigned_integer, 2},
    {DataType::u32, "u32", NumberKind::unsigned_integer, 4},
    {DataType::u64, "u64", NumberKind::unsigned_integer, 8},
    {DataType::f16, "f16", NumberKind::floating, 2},
    {DataType::bf16, "bf16", NumberKind::floating, 2},
    {DataType::f32, "f32", NumberKind::floating, 4},
    {DataType::f64, "f64", NumberKind::floating, 8},
});

/// The types that only store numbers. Providers get their bytes as u8, with the arithmetic that reads them.
inline constexpr std::array storage_types = std::to_array<DataTypeInfo>({
    {DataType::f8e4m3fn, "f8e4m3fn", NumberKind::floating, 1, 8},
    {DataType::f8e4m3fnuz, "f8e4m3fnuz", NumberKind::floating, 1, 8},
    {DataType::f8e5m2, "f8e5m2", NumberKind::floating, 1, 8},
    {DataType::f8e5m2fnuz, "f8e5m2fnuz", NumberKind::floating, 1, 8},
    {DataType::f8e8m0, "f8e8m0", NumberKind::floating, 1, 8},
    {DataType::f4e2m1, "f4e2m1", NumberKind::floating, 1, 4},
    {DataType::i4, "i4", NumberKind::signed_integer, 1, 4},
    {DataType::u4, "u4", NumberKind::unsigned_integer, 1, 4},
    {DataType::i2, "i2", NumberKind::signed_integer, 1, 2},
    {DataType::u2, "u2", NumberKind::unsigned_integer, 1, 2},
});

/// Null for a type that this version of the headers does not know.
constexpr const DataTypeInfo* find_data_type(DataType type) {
    for (const DataTypeInfo& entry : data_types) {
        if (entry.type == type) return &entry;
    }
    for (const DataTypeInfo& entry : storage_types) {
        if (entry.type == type) return &entry;
    }
    return nullptr;
}

constexpr std::optional<DataType> parse_data_type(std::string_view name) {
    for (const DataTypeInfo& entry : data_types) {
        if (entry.name == name) return entry.type;
    }
    for (const DataTypeInfo& entry : storage_types) {
        if (entry.name == name) return entry.type;
    }
    return std::nullopt;
}

inline const DataTypeInfo& info(DataType type) {
    if (const DataTypeInfo* entry = find_data_type(type)) return *entry;
    fail(ErrorCode::unsupported, "data type number ", static_cast<bp_data_type>(type), " is not supported");
}

/// 1 for a type that is narrower than a byte. See `elements_per_byte`.
inline std::size_t size_of(DataType type) {
    return info(type).bytes;
}

/// 1 unless the type is narrower than a byte.
inline std::int64_t elements_per_byte(DataType type) {
    return info(type).bits < 8 ? static_cast<std::int64_t>(8 / info(type).bits) : 1;
}

inline bool is_storage_only(DataType type) {
    return std::ranges::find(storage_types, type, &DataTypeInfo::type) != storage_types.end();
}

inline bool is_floating(DataType type) {
    return info(type).kind == NumberKind::floating;
}

inline bool is_signed_integer(DataType type) {
    return info(type).kind == NumberKind::signed_integer;
}

inline bool is_integer(DataType type) {
    return is_signed_integer(type) || info(type).kind == NumberKind::unsigned_integer;
}

inline std::ostream& operator<<(std::ostream& out, DataType type) {
    if (const DataTypeInfo* entry = find_data_type(type)) return out << entry->name;
    return out << "type " << static_cast<bp_data_type>(type);
}

/// The data type of a C++ arithmetic type.
template <typename T>
constexpr DataType data_type_of() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(double));
    NumberKind kind = std::is_signed_v<T> ? NumberKind::signed_integer : NumberKind::unsigned_integer;
    if (std::is_floating_point_v<T>) kind = NumberKind::floating;
    for (const DataTypeInfo& entry : data_types) {
        if (!std::is_same_v<T, bool> && entry.kind == kind && entry.bytes == sizeof(T)) return entry.type;
    }
    return DataType::boolean;
}

}  // namespace backplane
