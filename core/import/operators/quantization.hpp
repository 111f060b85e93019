#pragma once

#include "import/operators/operators.hpp"

// What ONNX's quantised operators share with those of ONNX Runtime.

namespace backplane::core::lowering {

/// The integers nearest to `scaled + zero_point`, saturated, in the zero point's type.
Tensor quantized(Tensor scaled, Tensor zero_point);

struct Quantized {
    Tensor steps;
    Tensor scale;
    Tensor zero_point;
};

/// As u8, over a range that holds all of `x` and zero.
Quantized dynamically_quantized(Tensor x);

/// The axis that the parameters of an operand follow if they are vectors.
enum class Per : std::uint8_t { row, column, first_axis };

/// A scale or zero point, shaped to broadcast against `x`.
Tensor parameter_of(Tensor x, Tensor parameter, Per per);
/// `x` less its zero point, as i32.
Tensor centered(Tensor x, std::optional<Tensor> zero_point, Per per);
/// Gives each position along `axis`, of which there are `size`, the parameter of its block.
Tensor repeated_in_blocks(NodeContext& node, Tensor parameter, std::size_t axis, const Dim& size,
                          std::int64_t block);

Tensors quantize_linear(NodeContext& node);
Tensors dequantize_linear(NodeContext& node);

}  // namespace backplane::core::lowering
