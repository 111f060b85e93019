#pragma once

#include "import/lowering/tensor.hpp"

namespace backplane::core::lowering {

/// What one iteration gives, and what the whole loop does.
struct Iteration {
    Tensors state;  ///< Of the types that it had.
    Tensors rows;   ///< The loop stacks each along a new first axis, with zeros where it had stopped.
    std::optional<Tensor> go_on;  ///< A bool of rank 0. Absent: until the last trip.
};

/// `number` is an i64 of rank 0. The function is called once, and may read any tensor from outside; what does
/// not depend on its arguments is computed before the loop. It cannot ask for the values of its arguments.
using Step = std::function<Iteration(Tensor number, const Tensors& state)>;

/// A `loop` of at most `trips` iterations. `initial` is not empty.
Iteration repeat(const Dim& trips, const Tensors& initial, const Step& step);

}  // namespace backplane::core::lowering
