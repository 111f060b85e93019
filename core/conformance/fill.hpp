#pragma once

#include "conformance/rig.hpp"

namespace backplane::core::conformance {

/// An axis of this length holds every edge value of any type.
inline constexpr std::int64_t edge_count = 67;

/// What the elements of an operand are.
struct Fill {
    enum class Kind : std::uint8_t {
        ordinary,      ///< Floats from -4 to 4, integers from -100 to 100.
        between,       ///< From `low` to `high`. Unsigned types get the magnitudes.
        whole,         ///< Likewise, but whole numbers: they tie, and their sums are exact.
        one_outside,   ///< Zeros, and one element that is `low`.
        factors,       ///< Near 1 or -1, so that long products stay finite.
        rarely_true,   ///< For bool.
        rarely_false,  ///< For bool.
        any,           ///< Integers of the full width; floats with NaN, infinities and zeros among them.
        edges,         ///< Each edge value in turn.
        slow_edges,    ///< Each edge value `edge_count` times, which with `edges` gives every pair.
    };

    Kind kind = Kind::ordinary;
    double low = 0;
    double high = 0;
};

inline Fill between(double low, double high) {
    return {Fill::Kind::between, low, high};
}

inline Fill whole(double low, double high) {
    return {Fill::Kind::whole, low, high};
}

inline constexpr Fill any_value{Fill::Kind::any};

HostTensor make_tensor(DataType type, const Integers& sizes, const Fill& fill, Precision precision,
                       Random& random);

}  // namespace backplane::core::conformance
