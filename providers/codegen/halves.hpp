#pragma once

#include <backplane/graph/graph.hpp>

#include "codegen/loop_ir.hpp"

// f16 and bf16 are only stored and moved, as their bits. All arithmetic on them is done in f32.

namespace backplane::codegen {

inline bool is_half(DataType type) {
    return type == DataType::f16 || type == DataType::bf16;
}

/// The type that holds an element in the loop IR.
inline DataType held_as(DataType type) {
    return is_half(type) ? DataType::u16 : type;
}

/// Puts casts to f32 and back around every node that computes with halves.
void widen_half_arithmetic(Graph& graph);

ir::Value half_to_f32(ir::Value bits, DataType half);
/// Whether `round_to_half` needs f64. An integer that f32 cannot hold is too large for f16 anyway.
inline bool rounds_through_f64(DataType from, DataType half) {
    return from == DataType::f64 || (half == DataType::bf16 && is_integer(from) && size_of(from) > 2);
}

/// Rounds a value of any other type once, to nearest with ties to even.
ir::Value round_to_half(ir::Value x, DataType half);

}  // namespace backplane::codegen
