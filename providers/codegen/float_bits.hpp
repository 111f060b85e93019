#pragma once

#include <cmath>

#include "codegen/loop_ir.hpp"

// f32 and f64 seen as integers, which no target rounds or flushes.

namespace backplane::codegen {

template <typename T>
T by_width(ir::Value x, T for_f32, T for_f64) {
    return x.type.element == DataType::f32 ? for_f32 : for_f64;
}

inline int fraction_bits_of(ir::Value x) {
    return by_width(x, 23, 52);
}

inline int bias_of(ir::Value x) {
    return by_width(x, 127, 1023);
}

/// Of a float, or of an unsigned integer.
inline ir::Value as_signed(ir::Value x) {
    return x.builder->bitcast(x, size_of(x.type.element) == 4 ? DataType::i32 : DataType::i64);
}

inline ir::Value bits_of(ir::Value x) {
    return x.builder->bitcast(x, x.type.element == DataType::f32 ? DataType::u32 : DataType::u64);
}

inline ir::Value sign_of(ir::Value x) {
    return bits_of(x) & bits_of(x.like(-0.0));
}

inline ir::Value magnitude(ir::Value x) {
    return x.builder->bitcast(bits_of(x) ^ sign_of(x), x.type.element);
}

/// Negates `x` if the bit in `sign` is set.
inline ir::Value flipped(ir::Value x, ir::Value sign) {
    return x.builder->bitcast(bits_of(x) ^ sign, x.type.element);
}

inline ir::Value is_zero(ir::Value x) {
    const ir::Value bits = bits_of(magnitude(x));
    return equal(bits, bits.like(0));
}

inline ir::Value is_nan(ir::Value x) {
    return bits_of(x.like(HUGE_VAL)) < bits_of(magnitude(x));
}

inline ir::Value is_finite(ir::Value x) {
    return bits_of(magnitude(x)) < bits_of(x.like(HUGE_VAL));
}

inline ir::Value has_sign(ir::Value x) {
    const ir::Value sign = sign_of(x);
    return !equal(sign, sign.like(0));
}

/// Ties to even. In f64, and where the target's own instruction may be wrong, a sum does it.
inline ir::Value nearest_whole(ir::Value x) {
    if (x.type.element == DataType::f32 && x.builder->abilities().rounds_reliably)
        return x.builder->compute(Op::round, {x});
    const ir::Value least_without_fraction = x.like(x.type.element == DataType::f32 ? 0x1p23 : 0x1p52);
    const ir::Value whole = (magnitude(x) + least_without_fraction) - least_without_fraction;
    return select(magnitude(x) < least_without_fraction, flipped(whole, sign_of(x)), x);
}

inline ir::Value is_subnormal(ir::Value x) {
    const ir::Value size = bits_of(magnitude(x));
    return size - size.like(1) < (size.like(1) << fraction_bits_of(x)) - size.like(1);
}

/// `x`, or the least normal number of its sign if it is subnormal.
inline ir::Value away_from_subnormal(ir::Value x) {
    const ir::Value sign = sign_of(x);
    return select(is_subnormal(x),
                  x.builder->bitcast((sign.like(1) << fraction_bits_of(x)) | sign, x.type.element), x);
}

}  // namespace backplane::codegen
