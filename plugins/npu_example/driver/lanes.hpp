#pragma once

#include <bit>
#include <cstring>

#include <backplane/half.hpp>

#include "driver/simulator.hpp"

// The simulator's loads and stores. A lane is a `float` or a `std::int64_t`. The latter cannot overflow on
// products of bytes, and its low bits are those of a 32-bit accumulator.

namespace npu {

using backplane::Half;

inline float to_float(Half value) {
    static const std::vector<float> table = [] {
        std::vector<float> values(1U << 16U);
        for (std::size_t bits = 0; bits < values.size(); ++bits) {
            const auto half = std::bit_cast<Half>(static_cast<std::uint16_t>(bits));
            values[bits] = static_cast<float>(static_cast<double>(half));
        }
        return values;
    }();
    return table[std::bit_cast<std::uint16_t>(value)];
}

/// All that passes between a lane and memory as a float is rounded to fp16, also if it is stored as f32.
template <typename To, typename From>
To convert(From value) {
    if constexpr (std::is_same_v<From, Half>) {
        return static_cast<To>(to_float(value));
    } else if constexpr (std::is_same_v<To, Half>) {
        return Half(static_cast<double>(value));
    } else if constexpr (std::is_same_v<From, float>) {
        return static_cast<To>(to_float(Half(value)));
    } else {
        return static_cast<To>(value);
    }
}

/// Calls `visit` with a value of the C++ type that stores `type`.
void with_element(DataType type, const auto& visit) {
    switch (type) {
        case DataType::f16: return visit(Half());
        case DataType::f32: return visit(float{});
        case DataType::i8: return visit(std::int8_t{});
        case DataType::u8: return visit(std::uint8_t{});
        case DataType::i32: return visit(std::int32_t{});
        default: fail(ErrorCode::internal, "the NPU cannot load or store ", type);
    }
}

/// Calls `visit` with the place of each element, in row-major order.
void walk(const Operand& operand, const auto& visit, std::size_t axis = 0, std::int64_t place = 0) {
    if (axis == operand.shape.size()) return visit(place);
    for (std::int64_t i = 0; i < operand.shape[axis]; ++i)
        walk(operand, visit, axis + 1, place + (i * operand.strides[axis]));
}

/// Dense and row-major. An absent operand has no elements.
template <typename Lane>
std::vector<Lane> load(const Operand& operand, Areas areas) {
    std::vector<Lane> lanes;
    if (!operand) return lanes;
    lanes.reserve(count_of(operand.shape));
    const std::byte* first = areas[operand.area].data() + operand.offset;
    with_element(operand.type, [&](auto element) {
        walk(operand, [&](std::int64_t place) {
            std::memcpy(&element, first + (place * sizeof(element)), sizeof(element));
            lanes.push_back(convert<Lane>(element));
        });
    });
    return lanes;
}

template <typename Lane>
void store(const std::vector<Lane>& lanes, const Operand& result, Areas areas) {
    std::byte* first = areas[result.area].data() + result.offset;
    with_element(result.type, [&]<typename Element>(Element) {
        for (std::size_t i = 0; i < lanes.size(); ++i) {
            const auto element = convert<Element>(lanes[i]);
            std::memcpy(first + (i * sizeof(Element)), &element, sizeof(Element));
        }
    });
}

}  // namespace npu
