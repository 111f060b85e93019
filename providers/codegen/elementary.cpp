#include "codegen/elementary.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "codegen/float_bits.hpp"
#include "codegen/math.hpp"
#include "codegen/subnormals.hpp"

// The polynomials are Taylor's, on ranges that are narrow enough for them.

namespace backplane::codegen {
namespace {

using ir::Value;
using std::numbers::pi;

constexpr double infinity = HUGE_VAL;

Value is_whole(Value x) {
    return equal(x.builder->compute(Op::floor, {x}), x);
}

/// A number as the sum of two f32.
struct Pair {
    Value high;
    Value low;
};

Pair exact_sum(Value x, Value y) {
    const Value sum = x + y;
    const Value of_y = sum - x;
    return {sum, (x - (sum - of_y)) + (y - of_y)};
}

/// Halves of twelve bits multiply exactly, whether or not the target fuses a product into a sum.
Pair exact_product(Value x, Value y) {
    const auto halves = [](Value whole) {
        ir::Builder& code = *whole.builder;
        const Value high =
            code.bitcast(bits_of(whole) & code.bits(DataType::u32, 0xFFFF'F000), DataType::f32);
        return Pair{high, whole - high};
    };
    const Pair left = halves(x);
    const Pair right = halves(y);
    const Value product = x * y;
    Value error = (left.high * right.high) - product;
    error = error + (left.high * right.low);
    error = error + (left.low * right.high);
    return {product, error + (left.low * right.low)};
}

/// x - quotient * y, for a quotient that is nearly right.
Value residual(Value x, Value y, Value quotient) {
    const Pair product = exact_product(quotient, y);
    return (x - product.high) - product.low;
}

/// A GPU's quotient can be off by 2.5 units, so that 6 / 3 rounds down to 1, and is 0 for the largest
/// divisors.
Value refined_quotient(Value x, Value y) {
    const Value scale = select(y.like(0x1p126) < magnitude(y), y.like(0.25), y.like(1));
    const Value estimate = x / (y * scale) * scale;
    const Value corrected = estimate + (residual(x, y, estimate) / y);
    const Value least = x.like(0x1p-100);
    const Value is_safe = is_finite(corrected) & (least < magnitude(x)) & (least < magnitude(estimate));
    return select(is_safe, corrected, estimate);
}

Value divide(Value x, Value y) {
    return flushes(x) ? gradual_quotient(x, y, refined_quotient) : refined_quotient(x, y);
}

/// x = (1 + fraction) 2^exponent, with the first factor between the square roots of a half and of two.
struct Logarithm {
    Value fraction;
    Value exponent;

    static Logarithm of(Value x) {
        ir::Builder& code = *x.builder;
        Value bits = code.bitcast(x, DataType::i32);
        const Value is_small = bits < bits.like(1 << 23);
        bits = select(is_small, code.bitcast(code.cast(bits, DataType::f32), DataType::i32), bits);
        const Value exponent = (bits - code.bitcast(x.like(std::numbers::sqrt2 / 2), DataType::i32)) >> 23;
        const Value fraction = code.bitcast(bits - (exponent << 23), DataType::f32) - x.like(1);
        return {fraction,
                code.cast(exponent - select(is_small, bits.like(149), bits.like(0)), DataType::f32)};
    }
};

/// (log((1 + s) / (1 - s)) - 2 s) / s
Value log_series_tail(Value s) {
    const Value square = s * s;
    return square * polynomial(square, {2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3});
}

Value log(Value x) {
    const auto [fraction, exponent] = Logarithm::of(x);
    const Value s = fraction / (fraction + x.like(2));
    const Value of_fraction = fraction - (s * (fraction - log_series_tail(s)));
    Value result = x.builder->multiply_add(exponent, x.like(std::numbers::ln2), of_fraction);
    result = select(has_sign(x), x.like(NAN), select(is_finite(x), result, x));
    return select(is_zero(x), x.like(-infinity), result);
}

/// A power multiplies the logarithm's error by up to 128, so it is carried in twice the bits.
Pair wide_log2(Value x) {
    const auto [fraction, exponent] = Logarithm::of(x);
    const Pair divisor = exact_sum(x.like(2), fraction);
    const Value s = fraction / divisor.high;
    const Value s_low = (residual(fraction, divisor.high, s) - (s * divisor.low)) / divisor.high;
    const Pair natural =
        exact_sum(s + s, (s * log_series_tail(s)) + ((s_low + s_low) * (x.like(1) + (s * s))));

    constexpr double log2e_high = static_cast<float>(std::numbers::log2e);
    const Pair binary = exact_product(natural.high, x.like(log2e_high));
    const Value rest =
        (natural.low * x.like(log2e_high)) + (natural.high * x.like(std::numbers::log2e - log2e_high));
    const Pair sum = exact_sum(exponent, binary.high);
    return {sum.high, sum.low + (binary.low + rest)};
}

/// For a finite `base` above zero.
Value positive_power(Value base, Value y) {
    ir::Builder& code = *base.builder;
    const Pair logarithm = wide_log2(base);
    // Beyond this, every base but 1 overflows or vanishes.
    y = greater(y.like(-0x1p40), lesser(y.like(0x1p40), y));
    const Pair product = exact_product(logarithm.high, y);
    const Value clamped = greater(y.like(-200), lesser(y.like(200), product.high));
    const Value whole = code.compute(Op::round, {clamped});
    const Value low = select(equal(clamped, product.high), product.low + (logarithm.low * y), y.like(0));
    return times_power_of_two(exp_f32(((clamped - whole) + low) * y.like(std::numbers::ln2)),
                              code.cast(whole, DataType::i32));
}

Value pow(Value x, Value y) {
    y = away_from_subnormal(y);
    const Value base = magnitude(x);
    const Value limit = select(is_zero(x) ^ has_sign(y), x.like(0), x.like(infinity));
    const Value is_extreme = is_zero(x) | !is_finite(x);
    Value result = select(is_extreme, limit, positive_power(base, y));
    const Value is_odd = is_whole(y) & !is_whole(y * y.like(0.5));
    result = select(is_odd, flipped(result, sign_of(x)), result);
    const Value has_no_root = has_sign(x) & (!is_extreme) & (!is_whole(y));
    result = select(has_no_root | is_nan(x) | is_nan(y), x.like(NAN), result);
    return select(is_zero(y) | equal(x, x.like(1)), x.like(1), result);
}

/// The fraction of a whole turn that an angle of 2^-9 or more leaves, in 32 bits. Only the 64 bits of 1 / 2
/// pi that follow the angle's exponent bear on it.
Value turn_of(Value angle) {
    constexpr std::array<std::uint32_t, 7> per_turn{0,           0x28BE'60DB, 0x9391'054A, 0x7F09'D5F4,
                                                    0x7D4D'3770, 0x36D8'A566, 0x4F10'E410};
    ir::Builder& code = *angle.builder;
    const Value bits = bits_of(angle);
    const Value first_bit = (bits >> 23) - bits.like(150 - 32);
    const Value shift = first_bit & bits.like(31);
    const auto word = [&](std::size_t ahead) {
        Value chosen = code.bits(DataType::u32, per_turn.at(ahead));
        for (std::size_t i = 1; i + 2 < per_turn.size(); ++i)
            chosen = select(equal(first_bit >> 5, code.bits(DataType::u32, i)),
                            code.bits(DataType::u32, per_turn.at(i + ahead)), chosen);
        return chosen;
    };
    const auto window = [&](std::size_t ahead) {
        const Value high = code.compute(Op::shift_left, {word(ahead), shift});
        return high | code.compute(Op::shift_right, {word(ahead + 1) >> 1, bits.like(31) - shift});
    };
    const Value mantissa = (bits & bits.like((1 << 23) - 1)) | bits.like(1 << 23);
    const Value fine = window(1) >> 12;
    const Value carry = (((mantissa >> 12) * fine) >> 8) + (((mantissa & bits.like(0xFFF)) * fine) >> 20);
    return (mantissa * window(0)) + carry;
}

/// The sine of `angle`, which has no sign, plus some quarter turns.
Value sine_from(Value angle, int quarters) {
    ir::Builder& code = *angle.builder;
    const Value quadrant = code.variable("quadrant", {DataType::u32});
    const Value rest = code.variable("rest", angle.type);
    const auto subtract_quarters = [&] {
        // The first two parts of pi / 2 have so few bits that their multiples are exact.
        constexpr double first = 0x1.92p0;
        constexpr double second = 0x1.fb4p-12;
        const Value count = code.compute(Op::round, {angle * angle.like(2 / pi)});
        Value left = angle;
        for (const double part : {first, second, (pi / 2) - first - second})
            left = left - (count * angle.like(part));
        code.write(rest, left);
        code.write(quadrant, code.cast(count, DataType::u32));
    };
    code.branch(angle < angle.like(8192), subtract_quarters, [&] {
        const Value turn = turn_of(angle);
        const Value nearest = (turn + turn.like(1 << 29)) >> 30;
        const Value left = code.cast(code.bitcast(turn - (nearest << 30), DataType::i32), DataType::f32);
        code.write(rest, left * angle.like(pi * 0x1p-31));
        code.write(quadrant, nearest);
    });
    const Value r = code.read(rest);
    const Value square = r * r;
    const Value sine = code.multiply_add(
        r * square, polynomial(square, {1.0 / 362'880, -1.0 / 5040, 1.0 / 120, -1.0 / 6}), r);
    const Value cosine = polynomial(square, {-1.0 / 3'628'800, 1.0 / 40'320, -1.0 / 720, 1.0 / 24, -0.5, 1});
    const Value turned = code.read(quadrant) + quadrant.like(quarters);
    const Value result = select(equal(turned & turned.like(1), turned.like(0)), sine, cosine);
    return select(is_finite(angle), flipped(result, (turned >> 1) << 31), angle.like(NAN));
}

Value atan2(Value y, Value x) {
    const Value rise = magnitude(y);
    const Value run = magnitude(x);
    const Value is_steep = bits_of(run) < bits_of(rise);
    Value slope = divide(select(is_steep, run, rise), select(is_steep, rise, run));
    slope = select(is_zero(y), x.like(0), select(equal(bits_of(rise), bits_of(run)), x.like(1), slope));

    const Value is_wide = x.like(std::numbers::sqrt2 - 1) < slope;
    const Value t = select(is_wide, (slope - x.like(1)) / (slope + x.like(1)), slope);
    const Value square = t * t;
    const Value tail =
        polynomial(square, {1.0 / 17, -1.0 / 15, 1.0 / 13, -1.0 / 11, 1.0 / 9, -1.0 / 7, 1.0 / 5, -1.0 / 3});
    Value angle = x.builder->multiply_add(t * square, tail, t);
    angle = select(is_wide, angle + x.like(pi / 4), angle);
    angle = select(is_steep, x.like(pi / 2) - angle, angle);
    angle = select(has_sign(x), x.like(pi) - angle, angle);
    return select(is_nan(x) | is_nan(y), x.like(NAN), flipped(angle, sign_of(y)));
}

/// Long division of the mantissas, eight bits at a time, which is exact.
Value remainder(Value x, Value y) {
    ir::Builder& code = *x.builder;
    const DataType type = x.type.element;
    const int fraction_bits = fraction_bits_of(x);
    const Value dividend = bits_of(magnitude(x));
    const Value divisor = bits_of(magnitude(y));
    const Value one = dividend.like(1);
    const auto exponent_of = [&](Value bits) { return greater(bits >> fraction_bits, one); };
    const auto mantissa_of = [&](Value bits) { return bits - ((exponent_of(bits) - one) << fraction_bits); };

    const Value exponent = exponent_of(divisor);
    const Value modulus = greater(mantissa_of(divisor), one);
    const Value distance = greater(exponent_of(dividend), exponent) - exponent;
    const Value left = code.variable("left", dividend.type);
    code.write(
        left,
        code.compute(Op::rem, {code.compute(Op::shift_left, {mantissa_of(dividend), distance & one.like(7)}),
                               modulus}));
    code.loop("byte", code.index(0), code.cast(distance >> 3, code.abilities().index),
              [&](Value) { code.write(left, code.compute(Op::rem, {code.read(left) << 8, modulus})); });

    const Value mantissa = code.read(left);
    const Value as_float = bits_of(code.cast(mantissa, type));
    const Value unit = bits_of(x.like(std::ldexp(1, fraction_bits))) >> fraction_bits;
    const Value is_normal = unit < (as_float >> fraction_bits) + exponent;
    const Value subnormal =
        code.compute(Op::shift_left, {mantissa, lesser(exponent - one, one.like(fraction_bits))});
    Value result =
        select(is_normal & (one <= mantissa), as_float + ((exponent - unit) << fraction_bits), subnormal);
    result = select(dividend < divisor, dividend, result) | sign_of(x);
    return select(is_zero(y) | is_nan(y) | !is_finite(x), x.like(NAN), code.bitcast(result, type));
}

}  // namespace

std::optional<Value> emit_elementary(Op op, Value x, Value y) {
    if (op == Op::rem && is_floating(x.type.element)) return remainder(x, y);
    if (x.type.element != DataType::f32) return std::nullopt;
    switch (op) {
        case Op::div: return divide(x, y);
        case Op::log: return log(x);
        case Op::sin: return flipped(sine_from(magnitude(x), 0), sign_of(x));
        case Op::cos: return sine_from(magnitude(x), 1);
        case Op::pow: return pow(x, y);
        case Op::atan2: return atan2(x, y);
        default: return std::nullopt;
    }
}

}  // namespace backplane::codegen
