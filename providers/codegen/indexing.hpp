#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <backplane/graph/dim_algebra.hpp>
#include <backplane/graph/tensor_type.hpp>

// Positions in tensors are `Dim` expressions over bounded indices, so the algebra that folds shapes
// also cancels the divisions that reshapes would otherwise leave in addresses.

namespace backplane::codegen {

using Coordinates = std::vector<Dim>;

/// Axes from the outermost to the innermost.
using AxisOrder = std::vector<std::size_t>;

/// One index per axis, named `prefix` and the axis's number.
Coordinates indices_over(const Shape& shape, std::string_view prefix);

/// The number of positions of some indices from `indices_over`.
Dim extent_of(std::span<const Dim> indices);

/// The row-major position of `at`.
Dim linearize(std::span<const Dim> at, std::span<const Dim> shape);
Coordinates delinearize(const Dim& position, std::span<const Dim> shape);

/// Where the element at `at` in shape `from` is after reshaping to `to`.
Coordinates reshape_coordinates(const Coordinates& at, const Shape& from, const Shape& to);

/// `at` with 0 along these axes, as in the result of a reduction over them.
Coordinates without_axes(Coordinates at, std::span<const std::int64_t> axes);

AxisOrder row_major(std::size_t rank);
std::vector<Dim> permute(std::span<const Dim> items, const AxisOrder& order);

/// The position of `at` in a dense tensor whose axes are stored in `order`.
Dim offset_in(const Coordinates& at, const Shape& shape, const AxisOrder& order);

bool depends_on(const Dim& expression, const Dim& index);

/// How much `expression` grows per step of `index`, if that is the same at every step.
std::optional<Dim> stride_along(const Dim& expression, const Dim& index);

/// A guess at a size whose symbols are not known yet. It may steer tuning, never results.
std::int64_t typical_value(const Dim& expression, std::int64_t symbol_value = 64);

}  // namespace backplane::codegen
