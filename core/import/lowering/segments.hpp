#pragma once

#include "import/lowering/structured.hpp"

namespace backplane::core::lowering {

/// The rows of `x` with these numbers.
Tensor rows(Tensor x, Tensor numbers);

/// With axes of size 1 after its own, so that it scales whole rows of `x`.
Tensor per_row_of(Tensor x, Tensor factors);

/// Rows that are numbered by the segment they belong to, as edges are by their target.
struct Segments {
    Tensor of_row;
    Dim count;

    /// `initial` broadcasts to one row for each segment.
    [[nodiscard]] Tensor combine(Operand initial, Tensor values, Combiner combiner) const;
    [[nodiscard]] Tensor sizes() const;
    /// By "sum", "mean", "min" or "max". An empty segment gives zeros.
    [[nodiscard]] Tensor aggregate(Tensor values, std::string_view reduction) const;
};

/// For each position below `length`: how many of the `marks`, which go up to `length`, it has reached.
Tensor marks_reached(Tensor marks, const Dim& length);

}  // namespace backplane::core::lowering
