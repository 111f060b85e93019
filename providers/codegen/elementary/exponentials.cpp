#include <numbers>

#include "codegen/elementary.hpp"
#include "codegen/exact_arithmetic.hpp"
#include "codegen/math.hpp"

namespace backplane::codegen::elementary {
namespace {

using ir::Value;

Value clamped(Value x, double limit) {
    return greater(x.like(-limit), lesser(x.like(limit), x));
}

Value is_whole(Value x) {
    return equal(x.builder->compute(Op::floor, {x}), x);
}

/// `x` times 2 to the power of a whole float.
Value scaled(Value x, Value whole) {
    return times_power_of_two(x, x.builder->cast(whole, by_width(x, DataType::i32, DataType::i64)));
}

/// exp(x) - 1 in f64, for a magnitude of up to 0.7.
Value exp_less_one(Value x) {
    return x * series(x, 16, [](int degree) { return 1 / factorial(degree + 1); });
}

/// x = (1 + fraction) 2^exponent, with the first factor between the square roots of a half and of two.
struct Logarithm {
    Value fraction;
    Value exponent;

    static Logarithm of(Value x) {
        ir::Builder& code = *x.builder;
        const DataType type = x.type.element;
        const int fraction_bits = fraction_bits_of(x);
        Value bits = as_signed(x);
        const Value is_small = bits < (bits.like(1) << fraction_bits);
        bits = select(is_small, as_signed(code.cast(bits, type)), bits);
        const Value exponent = (bits - as_signed(x.like(std::numbers::sqrt2 / 2))) >> fraction_bits;
        const Value fraction = code.bitcast(bits - (exponent << fraction_bits), type) - x.like(1);
        const Value lowered = select(is_small, bits.like(bias_of(x) + fraction_bits - 1), bits.like(0));
        return {fraction, code.cast(exponent - lowered, type)};
    }
};

/// (log((1 + s) / (1 - s)) - 2 s) / s
Value log_series_tail(Value s) {
    const Value square = s * s;
    return square * series(square, by_width(s, 5, 11), [](int degree) { return 2.0 / ((2 * degree) + 3); });
}

/// A power multiplies the logarithm's error by up to the largest exponent, so it is carried in twice the
/// bits.
Pair wide_log2(Value x) {
    const auto [fraction, exponent] = Logarithm::of(x);
    const Pair divisor = exact_sum(x.like(2), fraction);
    const Value s = fraction / divisor.high;
    const Value s_low = (residual(fraction, divisor.high, s) - (s * divisor.low)) / divisor.high;
    const Pair natural =
        exact_sum(s + s, (s * log_series_tail(s)) + ((s_low + s_low) * (x.like(1) + (s * s))));

    const Value log2e = x.like(std::numbers::log2e);
    const Value log2e_low =
        x.like(by_width(x, std::numbers::log2e - std::numbers::log2e_v<float>, 0x1.777d0ffda0d24p-56));
    const Pair binary = exact_product(natural.high, log2e);
    const Pair sum = exact_sum(exponent, binary.high);
    return {sum.high, sum.low + (binary.low + ((natural.low * log2e) + (natural.high * log2e_low)))};
}

/// For a finite `base` above zero.
Value positive_power(Value base, Value y) {
    const Pair logarithm = wide_log2(base);
    // Beyond this, every base but 1 overflows or vanishes.
    y = clamped(y, 0x1p70);
    const Pair product = exact_product(logarithm.high, y);
    const Value high = clamped(product.high, 1.5 * bias_of(y));
    const Value whole = nearest_whole(high);
    const Value low = select(equal(high, product.high), product.low + (logarithm.low * y), y.like(0));
    return scaled(exp(((high - whole) + low) * y.like(std::numbers::ln2)), whole);
}

}  // namespace

Value exp(Value x) {
    if (x.type.element == DataType::f32) return exp_f32(x);
    constexpr double ln2_high = 0x1.62e42feep-1;  // Few enough bits for its multiples to be exact.
    constexpr double ln2_low = 0x1.a39ef35793c76p-33;
    x = clamped(x, 800);
    const Value whole = nearest_whole(x * x.like(std::numbers::log2e));
    const Value rest = (x - (whole * x.like(ln2_high))) - (whole * x.like(ln2_low));
    return scaled(exp_less_one(rest) + x.like(1), whole);
}

Value tanh(Value x) {
    if (x.type.element == DataType::f32) return tanh_f32(x);
    const Value twice = lesser(x.like(50), magnitude(x) * x.like(2));
    const Value grown = select(twice < x.like(0.7), exp_less_one(twice), exp(twice) - x.like(1));
    return flipped(grown / (grown + x.like(2)), sign_of(x));
}

/// A series of positive terms below 2, and from there the continued fraction of 1 - erf.
Value erf(Value x) {
    if (x.type.element == DataType::f32) return erf_f32(x);
    ir::Builder& code = *x.builder;
    const Value size = lesser(x.like(7), magnitude(x));
    const Value square = size * size;
    const Value bell = exp(x.like(0) - square) * x.like(std::numbers::inv_sqrtpi);
    const Value sum = series(square, 34, [](int degree) {
        double coefficient = 2;
        for (int n = 1; n <= degree; ++n) coefficient /= n + 0.5;
        return coefficient;
    });
    constexpr int depth = 48;
    const Value fraction = code.variable("fraction", x.type);
    code.write(fraction, size);
    code.loop("level", code.index(0), code.index(depth), [&](Value level) {
        code.write(fraction, size + (code.cast(level.like(depth) - level, DataType::f64) * x.like(0.5) /
                                     code.read(fraction)));
    });
    return flipped(select(size < x.like(2), size * (bell * sum), x.like(1) - (bell / code.read(fraction))),
                   sign_of(x));
}

Value log(Value x) {
    const auto [fraction, exponent] = Logarithm::of(x);
    const Value s = fraction / (fraction + x.like(2));
    const Value of_fraction = fraction - (s * (fraction - log_series_tail(s)));
    Value result = x.builder->multiply_add(exponent, x.like(std::numbers::ln2), of_fraction);
    result = select(has_sign(x), x.like(NAN), select(is_finite(x), result, x));
    return select(is_zero(x), x.like(-HUGE_VAL), result);
}

Value pow(Value x, Value y) {
    y = away_from_subnormal(y);
    const Value base = magnitude(x);
    const Value limit = select(is_zero(x) ^ has_sign(y), x.like(0), x.like(HUGE_VAL));
    const Value is_extreme = is_zero(x) | !is_finite(x);
    Value result = select(is_extreme, limit, positive_power(base, y));
    const Value is_odd = is_whole(y) & !is_whole(y * y.like(0.5));
    result = select(is_odd, flipped(result, sign_of(x)), result);
    const Value has_no_root = has_sign(x) & (!is_extreme) & (!is_whole(y));
    result = select(has_no_root | is_nan(x) | is_nan(y), x.like(NAN), result);
    return select(is_zero(y) | equal(x, x.like(1)), x.like(1), result);
}

}  // namespace backplane::codegen::elementary
