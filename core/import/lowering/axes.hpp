#pragma once

#include "import/lowering/tensor.hpp"

// Functions of shapes and axes that several families of operators share.

namespace backplane::core::lowering {

/// Resolves ONNX's axes, of which negative ones count from the end. Throws if one is out of range or
/// repeated.
std::size_t resolve_axis(std::int64_t axis, std::size_t rank);
Axes resolve_axes(const Integers& axes, std::size_t rank);

Axes axes_between(std::size_t first, std::size_t end);
bool contains(const Axes& axes, std::size_t axis);

Shape joined(std::initializer_list<Shape> parts);
/// `rank` copies of `otherwise`, but `value` at `axis`.
Shape only_at(std::size_t axis, const Dim& value, std::size_t rank, const Dim& otherwise);

/// Removes axes of size 1.
Tensor squeeze(Tensor x, const Axes& axes);
/// Adds axes of size 1 around those of `x`, so that they start at `first` in a tensor of `rank`.
Tensor placed(Tensor x, std::size_t first, std::size_t rank);
/// The one element of `x`, with rank 0.
Tensor as_scalar(Tensor x);

Tensor slice_axis(Tensor x, std::size_t axis, const Dim& start, const Dim& size, std::int64_t step = 1);
Tensor flip(Tensor x, std::size_t axis);

enum class Indices : std::uint8_t {
    unchecked,  ///< From the model: they may count from the end, or be out of range.
    in_range,
};

/// Replaces `axis` of `data` with the axes of `indices`, as NumPy's `take` does.
Tensor take(Tensor data, std::size_t axis, Tensor indices, Indices kind);

// The reduced axes stay, with size 1.
Tensor sum(Tensor x, const Axes& axes);
Tensor mean(Tensor x, const Axes& axes);
Tensor log_softmax(Tensor x, std::size_t axis);

}  // namespace backplane::core::lowering
