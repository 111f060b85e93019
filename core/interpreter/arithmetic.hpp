#pragma once

#include <cmath>
#include <limits>

#include <backplane/graph/attributes.hpp>

// Arithmetic on the wide types. Integers wrap at 64 bits here, and at their own width when stored.

namespace backplane::core {

/// The type in which sums and products of `Wide` have no undefined overflow.
template <typename Wide>
using Ring = std::conditional_t<std::is_integral_v<Wide>, std::uint64_t, double>;

template <typename Wide>
Wide sum(Wide x, Wide y) {
    return static_cast<Wide>(static_cast<Ring<Wide>>(x) + static_cast<Ring<Wide>>(y));
}

template <typename Wide>
Wide difference(Wide x, Wide y) {
    return static_cast<Wide>(static_cast<Ring<Wide>>(x) - static_cast<Ring<Wide>>(y));
}

template <typename Wide>
Wide times(Wide x, Wide y) {
    return static_cast<Wide>(static_cast<Ring<Wide>>(x) * static_cast<Ring<Wide>>(y));
}

template <typename Wide>
Wide lesser(Wide x, Wide y) {
    return std::isnan(y) || y < x ? y : x;
}

template <typename Wide>
Wide greater(Wide x, Wide y) {
    return std::isnan(y) || y > x ? y : x;
}

template <typename Wide>
using Binary = Wide (*)(Wide, Wide);

/// `combiner` is not `replace`. Bools are counted as integers: storing turns any count but 0 into true.
template <typename Wide>
Binary<Wide> function_of(Combiner combiner) {
    constexpr std::array<Binary<Wide>, 4> functions{sum<Wide>, times<Wide>, lesser<Wide>, greater<Wide>};
    return functions.at(static_cast<std::size_t>(combiner));
}

template <typename Wide>
Wide identity_of(Combiner combiner, DataType type) {
    if (combiner == Combiner::add) return 0;
    if (combiner == Combiner::mul) return 1;
    using Limits = std::numeric_limits<Wide>;
    if constexpr (Limits::has_infinity) {
        return combiner == Combiner::min ? Limits::infinity() : -Limits::infinity();
    } else {
        const Wide extreme = combiner == Combiner::min ? Limits::max() : Limits::min();
        return extreme >> (8 * (sizeof(Wide) - size_of(type)));
    }
}

}  // namespace backplane::core
