#pragma once

#include "codegen/tracing_builder.hpp"

// Graph rewrites that let products work on fewer bits.

namespace backplane::codegen::cpu {

/// Whether an i32 tensor's elements fit 16 bits, and an axis of it has two equal halves.
bool can_pair(TracingBuilder& build, ValueId x, std::size_t axis);

/// Divides an axis into 2 or 4 parts. Each i32 of the result holds the low bits of one element from each.
ValueId fold_terms(TracingBuilder& build, ValueId x, std::size_t axis, std::int64_t parts);

/// An i32 tensor as `bytes - zero_point`.
struct Uncentered {
    ValueId bytes;                      ///< Still i32.
    std::optional<ValueId> zero_point;  ///< The same all along the axis, where its size is 1.
};

/// Nothing unless the tensor is made in that way, and the axis has four equal parts.
std::optional<Uncentered> as_bytes(TracingBuilder& build, ValueId x, std::size_t axis, DataType byte);

struct Quantized {
    ValueId steps;  ///< i32, from -127 to 127.
    ValueId scale;  ///< One for each line along the axis.
};

Quantized quantize_lines(TracingBuilder& build, ValueId x, std::size_t axis);

}  // namespace backplane::codegen::cpu
