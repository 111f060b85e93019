#pragma once

#include "codegen/tracing_builder.hpp"

// What the making of a tensor shows about its elements. The functions give up after a few dozen nodes.

namespace backplane::codegen {

struct Range {
    std::int64_t least;
    std::int64_t greatest;

    [[nodiscard]] bool contains(const Range& other) const {
        return least <= other.least && other.greatest <= greatest;
    }
};

/// Bounds on a tensor of integers of at most 32 bits.
Range range_of(TracingBuilder& build, ValueId value);

/// For each axis of a tensor of a fixed shape: the length of the blocks within which its elements are equal.
Integers equal_blocks_of(TracingBuilder& build, ValueId value);

/// The constant of one element that a tensor repeats, if it does.
std::optional<Node> repeated_constant(TracingBuilder& build, ValueId value);

}  // namespace backplane::codegen
