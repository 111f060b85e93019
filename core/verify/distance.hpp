#pragma once

#include "interpreter/host_tensor.hpp"

namespace backplane::core {

/// How far one tensor is from another. NaN equals NaN, and an infinity equals only itself.
struct Distance {
    double largest = 0;            ///< Of the finite differences.
    std::int64_t wrong = 0;        ///< Elements that differ by more than is allowed.
    std::int64_t not_finite = 0;   ///< Those of them where either side is NaN or infinite.
    std::int64_t worst_index = 0;  ///< The first of those, or else where `largest` is.
};

/// The tensors have one type and shape.
Distance distance_between(const HostTensor& first, const HostTensor& second, double allowed);

/// The coordinates of the element at a row-major `index`.
Integers position_of(std::int64_t index, const Integers& sizes);

/// Over the finite elements.
double largest_magnitude(const HostTensor& tensor);

/// The largest difference over the largest expected magnitude, or over 1 if that is 0.
double relative_error(const Distance& distance, const HostTensor& expected);

}  // namespace backplane::core
