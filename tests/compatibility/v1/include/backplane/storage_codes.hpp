#pragma once

#include <cmath>
#include <limits>
#include <span>

#include <backplane/data_type.hpp>

// What the bits of the `storage_types` mean. An element's bits are its code.

namespace backplane {

/// A float of a sign, an exponent and a fraction, with subnormal numbers.
struct NarrowFloat {
    DataType type;
    int fraction_bits;
    int bias;
    int largest;   ///< The code of the largest finite number.
    int overflow;  ///< The code that a larger number becomes: infinity, or else NaN, or else `largest`.
    int nan;       ///< The code that NaN becomes. f4e2m1 has no NaN, and takes minus zero.

    [[nodiscard]] int sign_bit() const { return 1 << (info(type).bits - 1); }
    /// If not, NaN has its code.
    [[nodiscard]] bool has_minus_zero() const { return overflow != sign_bit(); }
};

/// All but f8e8m0, whose code is only an exponent.
inline constexpr std::array narrow_floats = std::to_array<NarrowFloat>({
    {DataType::f8e4m3fn, 3, 7, 0x7e, 0x7f, 0x7f},
    {DataType::f8e4m3fnuz, 3, 8, 0x7f, 0x80, 0x80},
    {DataType::f8e5m2, 2, 15, 0x7b, 0x7c, 0x7e},
    {DataType::f8e5m2fnuz, 2, 16, 0x7f, 0x80, 0x80},
    {DataType::f4e2m1, 1, 1, 0x7, 0x7, 0x8},
});

inline constexpr int f8e8m0_bias = 127;
inline constexpr int f8e8m0_nan = 0xff;

inline const NarrowFloat& narrow_float(DataType type) {
    const auto* found = std::ranges::find(narrow_floats, type, &NarrowFloat::type);
    if (found == narrow_floats.end()) fail(ErrorCode::invalid_argument, type, " is not a narrow float");
    return *found;
}

/// Codes are from 0 to this, less one.
inline int code_count(DataType type) {
    return 1 << info(type).bits;
}

inline int code_at(std::span<const std::byte> bytes, DataType type, std::size_t index) {
    const std::size_t bit = index * info(type).bits;
    return std::to_integer<int>(bytes[bit / 8] >> (bit % 8)) & (code_count(type) - 1);
}

inline double value_of_code(DataType type, int code) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    if (is_integer(type))
        return is_signed_integer(type) && code >= code_count(type) / 2 ? code - code_count(type) : code;
    if (type == DataType::f8e8m0) return code == f8e8m0_nan ? nan : std::ldexp(1, code - f8e8m0_bias);

    const NarrowFloat& format = narrow_float(type);
    if (code == format.sign_bit() && !format.has_minus_zero()) return nan;
    const int magnitude = code & ~format.sign_bit();
    const int exponent = std::max(magnitude >> format.fraction_bits, 1);
    const int significand = magnitude - ((exponent - 1) << format.fraction_bits);
    double value = std::ldexp(significand, exponent - format.bias - format.fraction_bits);
    if (magnitude > format.largest) {
        const bool is_infinite = magnitude == format.overflow && magnitude != format.nan;
        value = is_infinite ? std::numeric_limits<double>::infinity() : nan;
    }
    return code == magnitude ? value : -value;
}

struct FiniteRange {
    double least;
    double greatest;
};

inline FiniteRange finite_range(DataType type) {
    FiniteRange range{value_of_code(type, 0), value_of_code(type, 0)};
    for (int code = 1; code < code_count(type); ++code) {
        const double value = value_of_code(type, code);
        if (std::isfinite(value)) range = {std::min(range.least, value), std::max(range.greatest, value)};
    }
    return range;
}

}  // namespace backplane
