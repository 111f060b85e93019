#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace backplane {

/// A 16-bit IEEE-style float, as storage. Conversion rounds once, to nearest with ties to even.
template <int FractionBits>
class Float16 {
public:
    Float16() = default;
    explicit Float16(double value) : bits_(encode(value)) {}

    explicit operator double() const {
        const int magnitude = bits_ & ~sign_bit;
        const int exponent = std::max(magnitude >> FractionBits, 1);
        const int significand = magnitude - ((exponent - 1) << FractionBits);
        double value = std::ldexp(significand, exponent - bias - FractionBits);
        if (magnitude == infinity) value = std::numeric_limits<double>::infinity();
        if (magnitude > infinity) value = std::numeric_limits<double>::quiet_NaN();
        return (bits_ & sign_bit) != 0 ? -value : value;
    }

private:
    static constexpr int sign_bit = 0x8000;
    static constexpr int bias = (1 << (14 - FractionBits)) - 1;
    static constexpr int infinity = ((2 * bias) + 1) << FractionBits;

    static std::uint16_t encode(double value) {
        int magnitude = std::isnan(value) ? infinity | (1 << (FractionBits - 1)) : infinity;
        if (std::isfinite(value)) {
            const int exponent = value == 0 ? 1 - bias : std::max(std::ilogb(value), 1 - bias);
            const double significand = std::nearbyint(std::ldexp(std::abs(value), FractionBits - exponent));
            // Adding lets a significand that rounded up carry into the exponent.
            magnitude = ((exponent + bias - 1) << FractionBits) + static_cast<int>(significand);
            magnitude = std::min(magnitude, infinity);
        }
        return static_cast<std::uint16_t>(std::signbit(value) ? magnitude | sign_bit : magnitude);
    }

    std::uint16_t bits_ = 0;
};

using Half = Float16<10>;
using BrainHalf = Float16<7>;

}  // namespace backplane
