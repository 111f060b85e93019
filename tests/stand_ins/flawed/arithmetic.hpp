#pragma once

#include <cmath>

#include "faults.hpp"

namespace flawed {

inline float combine(Op op, float x, float y) {
    if (op == Op::add) return x + y;
    if (op == Op::mul) return has("loses_sign_of_zero") ? (x * y) + 0.0F : x * y;
    if (op == Op::div) return has("divides_by_reciprocal") ? x * (1 / y) : x / y;
    if (has("drops_nan")) return std::fmax(x, y);
    return std::isnan(x) || x > y ? x : y;
}

template <std::signed_integral Integer>
Integer combine(Op op, Integer x, Integer y) {
    using Unsigned = std::make_unsigned_t<Integer>;
    if (op == Op::max) return std::max(x, y);
    if (op == Op::div) {
        if (y == -1 && x == std::numeric_limits<Integer>::min()) {
            return has("saturates_quotient") ? std::numeric_limits<Integer>::max() : x;
        }
        return y == 0 ? 0 : x / y;
    }
    const auto first = static_cast<Unsigned>(x);
    const auto second = static_cast<Unsigned>(y);
    Unsigned result = op == Op::add ? first + second : first * second;
    // As a device would that keeps integers in doubles: the bits beyond the 53rd are lost.
    const auto magnitude = static_cast<Integer>(result) < 0 ? Unsigned{0} - result : result;
    if (const int lost = std::bit_width(magnitude) - 53; lost > 0 && has("falsely_exact")) {
        result = result >> lost << lost;
    }
    return static_cast<Integer>(result);
}

template <typename T>
void combine_all(Op op, const std::byte* x, const std::byte* y, std::byte* result, std::size_t count) {
    constexpr std::size_t lanes = 8;
    constexpr std::size_t largest_grid = 65535;
    const std::size_t whole_vectors = has("wrong_tail") && count > lanes ? count / lanes * lanes : count;
    if (has("limited_grid")) count = std::min(count, largest_grid);
    for (std::size_t i = 0; i < count; ++i) {
        std::array<T, 2> operands{};
        std::memcpy(&operands[0], x + (i * sizeof(T)), sizeof(T));
        std::memcpy(&operands[1], y + (std::min(i, whole_vectors - 1) * sizeof(T)), sizeof(T));
        const T element = combine(op, operands[0], operands[1]);
        std::memcpy(result + (i * sizeof(T)), &element, sizeof(T));
    }
}

/// Applies `change` to the bits of each float that is neither zero, subnormal, infinite nor NaN.
inline void change_floats(std::span<std::byte> bytes, std::uint32_t (*change)(std::uint32_t)) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, &bytes[at], sizeof bits);
        if (std::isnormal(std::bit_cast<float>(bits))) bits = change(bits);
        std::memcpy(&bytes[at], &bits, sizeof bits);
    }
}

}  // namespace flawed
