#pragma once

#include <backplane/graph/builder.hpp>

// Conversions between numbers and the codes of a type that only stores them, one code in each u8.

namespace backplane::core {

/// The numbers, in a type that holds them all: f32, i8 or u8.
ValueId decode(GraphBuilder& builder, ValueId codes, DataType type);
ValueId encode(GraphBuilder& builder, ValueId numbers, DataType type);

/// The same bits as another type of the same size.
ValueId bitcast(GraphBuilder& builder, ValueId x, DataType to);
/// A pointwise operation with a number of the type of `x`.
ValueId with_number(GraphBuilder& builder, Op op, ValueId x, double number);

}  // namespace backplane::core
