#pragma once

#include "codegen/tracing_builder.hpp"

// What the making of a tensor shows about its elements. The functions give up after a few dozen nodes.

namespace backplane::codegen {

/// Bounds on a tensor of integers of at most 32 bits.
Range range_of(TracingBuilder& build, ValueId value);

/// Whether such a tensor is within a range. If it takes a look at weights of bytes to tell, the builder notes
/// that it relies on what was seen.
bool is_within(TracingBuilder& build, ValueId value, const Range& wanted);

/// Reads a constant of i8 or u8.
Range measure_bytes(const Node& constant);

/// For each axis of a tensor of a fixed shape: the length of the blocks within which its elements are equal.
Integers equal_blocks_of(TracingBuilder& build, ValueId value);

/// The constant of one element that a tensor repeats, if it does.
std::optional<Node> repeated_constant(TracingBuilder& build, ValueId value);

}  // namespace backplane::codegen
