#pragma once

#include <cstdint>

namespace backplane {

/// Names the rows of the table in operations.hpp. Operations cross the ABI by name, never by number.
enum class Op : std::uint8_t {
    // clang-format off
    constant, iota, dim,
    cast, bitcast, floor, round, sqrt, exp, log, sin, cos, tanh, erf,
    add, sub, mul, div, rem, pow, min, max, atan2, bit_and, bit_or, bit_xor, shift_left, shift_right,
    compare, select,
    reshape, transpose, broadcast, slice, pad, concat,
    gather, scatter, reduce, scan, sort, dot,

    neg, abs, relu, sigmoid, gelu, softmax, layer_norm, convolution, max_pool, average_pool,

    branch, loop,
    // clang-format on

    /// Not in this version's table: a custom operator, or a composite of a newer host.
    other,
};

}  // namespace backplane
