#pragma once

#include "import/lowering/node_context.hpp"

namespace backplane::core::lowering {

/// The reduced axes stay, with size 1.
struct Moments {
    Tensor mean;
    Tensor variance;
};

Moments moments_of(Tensor x, const Axes& axes);
/// Over the axes from `axis` on, with `epsilon` added under the root.
Tensor root_mean_square(Tensor x, std::size_t axis, double epsilon);

}  // namespace backplane::core::lowering
