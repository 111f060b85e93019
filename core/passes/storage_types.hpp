#pragma once

#include <backplane/graph/builder.hpp>

namespace backplane::core {

/// Replaces each value of a type that only stores numbers with a u8 tensor of its codes, and each cast with
/// the arithmetic on them. Constants stay packed, and so do the graph's own inputs and outputs, which become
/// vectors of bytes if their type is narrower than one.
///
/// A cast to such a float rounds to nearest, and overflows as `NarrowFloat` says. To f8e8m0, ties round up
/// and all that is out of range is NaN.
Graph expand_storage_types(Graph graph);

/// Splits each u8 along the last axis into fields of `bits`, the lowest first, and keeps `count` of them.
ValueId unpack_bits(GraphBuilder& builder, ValueId bytes, std::int64_t bits, const Dim& count);

}  // namespace backplane::core
