#pragma once

#include "codegen/float_bits.hpp"

// Sums and products of floats together with their rounding errors.

namespace backplane::codegen {

/// A number as the sum of two floats.
struct Pair {
    ir::Value high;
    ir::Value low;
};

inline Pair exact_sum(ir::Value x, ir::Value y) {
    const ir::Value sum = x + y;
    const ir::Value of_y = sum - x;
    return {sum, (x - (sum - of_y)) + (y - of_y)};
}

/// Halves of the bits multiply exactly, whether or not the target fuses a product into a sum.
inline Pair exact_product(ir::Value x, ir::Value y) {
    const auto halves = [](ir::Value whole) {
        const int dropped = (fraction_bits_of(whole) / 2) + 1;
        const ir::Value high =
            whole.builder->bitcast((bits_of(whole) >> dropped) << dropped, whole.type.element);
        return Pair{high, whole - high};
    };
    const Pair left = halves(x);
    const Pair right = halves(y);
    const ir::Value product = x * y;
    ir::Value error = (left.high * right.high) - product;
    error = error + (left.high * right.low);
    error = error + (left.low * right.high);
    return {product, error + (left.low * right.low)};
}

/// x - quotient * y, for a quotient that is nearly right.
inline ir::Value residual(ir::Value x, ir::Value y, ir::Value quotient) {
    const Pair product = exact_product(quotient, y);
    return (x - product.high) - product.low;
}

}  // namespace backplane::codegen
