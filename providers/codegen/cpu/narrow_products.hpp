#pragma once

#include "codegen/tracing_builder.hpp"

// Graph rewrites that let products work on fewer bits.

namespace backplane::codegen::cpu {

/// Whether an i32 tensor's elements fit 16 bits, and an axis of it has two equal halves.
bool can_pair(TracingBuilder& build, ValueId x, std::size_t axis);

/// Halves an axis: each i32 of the result holds an element of the first half and one of the second.
ValueId paired(TracingBuilder& build, ValueId x, std::size_t axis);

struct Quantized {
    ValueId steps;  ///< i32, from -127 to 127.
    ValueId scale;  ///< One for each line along the axis.
};

Quantized quantize_lines(TracingBuilder& build, ValueId x, std::size_t axis);

}  // namespace backplane::codegen::cpu
