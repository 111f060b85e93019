#include "passes/code_arithmetic.hpp"

#include <backplane/storage_codes.hpp>

namespace backplane::core {
namespace {

/// A float that is taken apart. It is one that holds the numbers exactly, so that they are rounded once.
struct WideFloat {
    DataType type;
    DataType bits;
    int fraction_bits;
    int bias;
};

constexpr WideFloat single_precision{DataType::f32, DataType::i32, 23, 127};
constexpr WideFloat double_precision{DataType::f64, DataType::i64, 52, 1023};

ValueId number_like(GraphBuilder& builder, ValueId x, double number) {
    return builder.scalar(builder.element(x), number);
}

ValueId is_below(GraphBuilder& builder, ValueId x, double bound) {
    return builder.compare(Comparison::less, x, number_like(builder, x, bound));
}

ValueId encode_integer(GraphBuilder& builder, ValueId x, DataType type) {
    if (is_floating(builder.element(x))) {
        const auto [least, greatest] = finite_range(type);
        x = with_number(builder, Op::min, with_number(builder, Op::max, x, least), greatest);
        x = builder.cast(x, DataType::i8);
    }
    return with_number(builder, Op::bit_and, builder.cast(x, DataType::u8), code_count(type) - 1);
}

ValueId encode_exponent(GraphBuilder& builder, ValueId x) {
    // The least of these numbers is subnormal in f32.
    constexpr WideFloat wide = double_precision;
    const auto [least, greatest] = finite_range(DataType::f8e8m0);
    x = builder.cast(x, wide.type);
    const ValueId fits = builder.pointwise(
        Op::bit_and, {builder.compare(Comparison::less_equal, number_like(builder, x, least), x),
                      builder.compare(Comparison::less_equal, x, number_like(builder, x, greatest))});
    ValueId code =
        with_number(builder, Op::add, bitcast(builder, x, wide.bits), std::ldexp(0.5, wide.fraction_bits));
    code = with_number(builder, Op::shift_right, code, wide.fraction_bits);
    code = builder.cast(with_number(builder, Op::sub, code, wide.bias - f8e8m0_bias), DataType::u8);
    return builder.select(fits, code, number_like(builder, code, f8e8m0_nan));
}

/// The code of a number that is not negative, as if exponents had no upper limit.
ValueId unbounded_code(GraphBuilder& builder, ValueId magnitude, const WideFloat& wide,
                       const NarrowFloat& format) {
    const int dropped = wide.fraction_bits - format.fraction_bits;
    const ValueId bits = bitcast(builder, magnitude, wide.bits);
    // Just under a half, and one more if the kept part is odd: ties go to even. A carry raises the exponent.
    const ValueId odd =
        with_number(builder, Op::bit_and, with_number(builder, Op::shift_right, bits, dropped), 1);
    ValueId normal = with_number(builder, Op::add, builder.add(bits, odd), std::ldexp(0.5, dropped) - 1);
    normal = with_number(builder, Op::shift_right, normal, dropped);
    normal = with_number(builder, Op::sub, normal, (wide.bias - format.bias) << format.fraction_bits);

    const ValueId steps = with_number(builder, Op::mul, magnitude, 1 / value_of_code(format.type, 1));
    const ValueId subnormal = builder.cast(builder.apply(Op::round, {steps}), wide.bits);
    return builder.select(is_below(builder, magnitude, std::ldexp(1, 1 - format.bias)), subnormal, normal);
}

ValueId encode_float(GraphBuilder& builder, ValueId x, const NarrowFloat& format) {
    const WideFloat& wide = builder.element(x) == DataType::f64 ? double_precision : single_precision;
    x = builder.cast(x, wide.type);
    const ValueId unbounded = unbounded_code(builder, builder.apply(Op::abs, {x}), wide, format);
    const ValueId zero = builder.scalar(DataType::u8, 0);
    ValueId code =
        builder.select(is_below(builder, unbounded, format.largest + 1),
                       builder.cast(unbounded, DataType::u8), number_like(builder, zero, format.overflow));

    ValueId is_negative = is_below(builder, bitcast(builder, x, wide.bits), 0);
    if (!format.has_minus_zero()) {
        is_negative =
            builder.pointwise(Op::bit_and, {is_negative, builder.compare(Comparison::not_equal, code, zero)});
    }
    code = builder.select(is_negative, with_number(builder, Op::bit_or, code, format.sign_bit()), code);
    return builder.select(builder.compare(Comparison::equal, x, x), code,
                          number_like(builder, code, format.nan));
}

/// The numbers of `codes`, but `value` for one of them.
ValueId except_for(GraphBuilder& builder, ValueId numbers, ValueId codes, int code, double value) {
    const ValueId is_it = builder.compare(Comparison::equal, codes, number_like(builder, codes, code));
    return builder.select(is_it, number_like(builder, numbers, value), numbers);
}

/// The f32 that has the same exponent and fraction, which is right for normal numbers.
ValueId widen_fields(GraphBuilder& builder, ValueId magnitude, int fraction_bits, int bias) {
    constexpr WideFloat wide = single_precision;
    const ValueId rebiased = with_number(builder, Op::add, magnitude, (wide.bias - bias) << fraction_bits);
    return bitcast(builder,
                   with_number(builder, Op::shift_left, rebiased, wide.fraction_bits - fraction_bits),
                   wide.type);
}

ValueId decode_exponent(GraphBuilder& builder, ValueId codes) {
    codes = builder.cast(codes, single_precision.bits);
    ValueId numbers = widen_fields(builder, codes, 0, f8e8m0_bias);
    for (const int code : {0, f8e8m0_nan})
        numbers = except_for(builder, numbers, codes, code, value_of_code(DataType::f8e8m0, code));
    return numbers;
}

/// A table would be shorter, but a generator has to store its indices, where this fuses with its readers.
ValueId decode_float(GraphBuilder& builder, ValueId codes, const NarrowFloat& format) {
    codes = builder.cast(codes, single_precision.bits);
    const ValueId magnitude = with_number(builder, Op::bit_and, codes, format.sign_bit() - 1);
    const ValueId normal = widen_fields(builder, magnitude, format.fraction_bits, format.bias);
    const ValueId subnormal =
        with_number(builder, Op::mul, builder.cast(magnitude, DataType::f32), value_of_code(format.type, 1));
    ValueId numbers =
        builder.select(is_below(builder, magnitude, 1 << format.fraction_bits), subnormal, normal);
    for (int code = format.largest + 1; code < format.sign_bit(); ++code)
        numbers = except_for(builder, numbers, magnitude, code, value_of_code(format.type, code));
    const ValueId negated = builder.apply(Op::neg, {numbers});
    numbers = builder.select(is_below(builder, codes, format.sign_bit()), numbers, negated);
    if (format.has_minus_zero()) return numbers;
    return except_for(builder, numbers, codes, format.nan, value_of_code(format.type, format.nan));
}

}  // namespace

ValueId decode(GraphBuilder& builder, ValueId codes, DataType type) {
    if (type == DataType::f8e8m0) return decode_exponent(builder, codes);
    if (is_floating(type)) return decode_float(builder, codes, narrow_float(type));
    if (!is_signed_integer(type)) return codes;
    const auto spare_bits = static_cast<double>(8 - info(type).bits);
    const ValueId high =
        bitcast(builder, with_number(builder, Op::shift_left, codes, spare_bits), DataType::i8);
    return with_number(builder, Op::shift_right, high, spare_bits);
}

ValueId encode(GraphBuilder& builder, ValueId numbers, DataType type) {
    if (is_integer(type)) return encode_integer(builder, numbers, type);
    if (type == DataType::f8e8m0) return encode_exponent(builder, numbers);
    return encode_float(builder, numbers, narrow_float(type));
}

ValueId bitcast(GraphBuilder& builder, ValueId x, DataType to) {
    return builder.element(x) == to ? x : builder.apply(Op::bitcast, {x}, {{"type", to_attribute(to)}});
}

ValueId with_number(GraphBuilder& builder, Op op, ValueId x, double number) {
    return builder.pointwise(op, {x, number_like(builder, x, number)});
}

}  // namespace backplane::core
