#pragma once

#include "codegen/loop_ir.hpp"
#include "codegen/tracing_builder.hpp"

// Graph rewrites that let products work on fewer bits.

namespace backplane::codegen::cpu {

/// Whether an i32 tensor's elements fit 16 bits, and an axis of it has two equal halves.
bool can_pair(TracingBuilder& build, ValueId x, std::size_t axis);

/// Divides an axis into 2 or 4 parts. Each i32 of the result holds the low bits of one element from each.
ValueId fold_terms(TracingBuilder& build, ValueId x, std::size_t axis, std::int64_t parts);

/// Rounds f32 to bf16, and folds two of those into each i32.
ValueId fold_halves(TracingBuilder& build, ValueId x, std::size_t axis);

/// An i32 tensor as `bytes - zero_point`.
struct Uncentered {
    ValueId bytes;                      ///< Still i32.
    std::optional<ValueId> zero_point;  ///< The same all along the axis, where its size is 1.
};

/// What an instruction for bytes takes as its left operand.
Range left_bytes(ir::ByteSigns signs);

/// The operands of a product, as an instruction for bytes takes them.
struct ByteOperands {
    Uncentered left;
    Uncentered right;
};

/// Nothing unless both can be written so, and their summed axes have four equal parts.
std::optional<ByteOperands> as_bytes(TracingBuilder& build, std::optional<ir::ByteSigns> signs, ValueId left,
                                     std::size_t left_axis, ValueId right, std::size_t right_axis);

struct Quantized {
    ValueId steps;  ///< i32, from -127 to 127.
    ValueId scale;
};

/// With one scale for all elements that differ only along `axes`.
Quantized quantize(TracingBuilder& build, ValueId x, const Integers& axes);

/// Whether a sum of this many products of `Quantized::steps` fits i32.
bool can_sum_steps(const Dim& terms);

}  // namespace backplane::codegen::cpu
