#include "verify/distance.hpp"

#include <cmath>

namespace backplane::core {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <typename Wide>
double gap(Wide first, Wide second) {
    if constexpr (std::is_integral_v<Wide>) {
        // Subtracting before converting keeps neighbours beyond 2^53 apart.
        return static_cast<double>(static_cast<std::uint64_t>(std::max(first, second)) -
                                   static_cast<std::uint64_t>(std::min(first, second)));
    } else {
        if (first == second || (std::isnan(first) && std::isnan(second))) return 0;
        return std::isfinite(first) && std::isfinite(second) ? std::abs(first - second) : infinity;
    }
}

}  // namespace

Distance distance_between(const HostTensor& first, const HostTensor& second, double allowed) {
    Distance distance;
    with_wide_type(first.element, [&]<typename Wide>(Wide) {
        const std::vector<Wide> left = load_all<Wide>(first.view());
        const std::vector<Wide> right = load_all<Wide>(second.view());
        for (std::int64_t index = 0; index < std::ssize(left); ++index) {
            const double apart = gap(left[index], right[index]);
            if (apart > allowed || apart == infinity) ++distance.wrong;
            if (apart > distance.largest && distance.not_finite == 0) distance.worst_index = index;
            if (apart == infinity) {
                ++distance.not_finite;
            } else {
                distance.largest = std::max(distance.largest, apart);
            }
        }
    });
    return distance;
}

Integers position_of(std::int64_t index, const Integers& sizes) {
    Integers position(sizes.size());
    for (std::size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis])
        position[axis] = index % sizes[axis];
    return position;
}

double largest_magnitude(const HostTensor& tensor) {
    double largest = 0;
    for (const double element : load_all<double>(tensor.view())) {
        if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
    }
    return largest;
}

double relative_error(const Distance& distance, const HostTensor& expected) {
    const double magnitude = largest_magnitude(expected);
    return std::min(distance.largest / (magnitude == 0 ? 1 : magnitude), std::numeric_limits<double>::max());
}

}  // namespace backplane::core
