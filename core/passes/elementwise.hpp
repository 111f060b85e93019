#pragma once

#include <backplane/graph/operations.hpp>

namespace backplane::core {

inline constexpr std::array elementwise_composites{Op::neg, Op::abs, Op::relu, Op::sigmoid, Op::gelu};

/// Whether each element of the result comes from the operands' elements at its own position alone.
inline bool is_elementwise(Op op) {
    return is_pointwise(op) || std::ranges::count(elementwise_composites, op) != 0;
}

}  // namespace backplane::core
