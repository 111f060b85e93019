#include "codegen/math.hpp"

#include <numbers>

#include "codegen/float_bits.hpp"

// The coefficients are minimax fits of the relative error.

namespace backplane::codegen {
namespace {

using ir::Value;

/// x * P(x^2) / Q(x^2) for an odd function that rounds to 1 from `limit` on. Past the limit the quotient
/// is held while x keeps growing, so the clamp gives exactly 1.
Value saturating_rational(Value x, double limit, Coefficients numerator, Coefficients denominator) {
    const Value square = lesser(x.like(limit * limit), x * x);
    const Value result = x * polynomial(square, numerator) / polynomial(square, denominator);
    return greater(x.like(-1), lesser(x.like(1), result));
}

/// Adding this rounds a number to a whole one, and leaves that in the low bits.
constexpr double rounding_shift = 0x1.8p23;

/// exp(x) / 2^n, where n is the whole number nearest to x / ln 2.
Value exp_fraction(Value x, Value n) {
    constexpr double ln2_high = 0.693145751953125;  // Few enough bits for n * ln2_high to be exact.
    Value r = x.builder->multiply_add(n, x.like(-ln2_high), x);
    r = x.builder->multiply_add(n, x.like(ln2_high - std::numbers::ln2), r);
    return polynomial(r, {0.00138144672, 0.00836878084, 0.0416683927, 0.166665196, 0.49999994, 1, 1});
}

}  // namespace

Value polynomial(Value x, Coefficients coefficients) {
    Value sum = x.like(*coefficients.begin());
    for (const double coefficient : std::span(coefficients).subspan(1)) {
        sum = x.builder->multiply_add(sum, x, x.like(coefficient));
    }
    return sum;
}

Value times_power_of_two(Value x, Value exponent) {
    const auto power = [&](Value whole) {
        return x.builder->bitcast((whole + whole.like(bias_of(x))) << fraction_bits_of(x), x.type.element);
    };
    // Scaling in two steps reaches both infinity and the subnormal numbers.
    const Value half = exponent >> 1;
    const Value halfway = x * power(half);
    return halfway * power(exponent - half);
}

Value series(Value x, int terms, const std::function<double(int)>& coefficient) {
    Value sum = x.like(coefficient(terms - 1));
    for (int degree = terms - 2; degree >= 0; --degree)
        sum = x.builder->multiply_add(sum, x, x.like(coefficient(degree)));
    return sum;
}

double factorial(int number) {
    double result = 1;
    for (; number > 1; --number) result *= number;
    return result;
}

Value exp_of_nonpositive_f32(Value x) {
    ir::Builder& code = *x.builder;
    // The low bits then hold the exponent's field.
    const Value shifter = x.like(rounding_shift + 127);
    const Value least = x.like(-87.33);
    const Value clamped = greater(least, x);
    const Value shifted = code.multiply_add(clamped, x.like(std::numbers::log2e), shifter);
    const Value field = code.bitcast(shifted, DataType::i32);
    const Value scale = code.bitcast(code.compute(Op::shift_left, {field, field.like(23)}), DataType::f32);
    return select(x < least, x.like(0), exp_fraction(clamped, shifted - shifter) * scale);
}

Value exp_f32(Value x) {
    ir::Builder& code = *x.builder;
    // Underflowing is slow on some processors.
    const Value vanishes = x < x.like(-104);
    x = select(vanishes, x.like(0), lesser(x.like(89), x));
    const Value shifter = x.like(rounding_shift);
    const Value shifted = code.multiply_add(x, x.like(std::numbers::log2e), shifter);
    const Value fraction = exp_fraction(x, shifted - shifter);

    const Value exponent = code.bitcast(shifted, DataType::i32) - code.bitcast(shifter, DataType::i32);
    return select(vanishes, x.like(0), times_power_of_two(fraction, exponent));
}

Value tanh_f32(Value x) {
    return saturating_rational(x, 9.02, {1.33190659e-08, 2.05834767e-05, 0.00349403429, 0.133797184, 1},
                               {7.76201659e-07, 0.000328309223, 0.025871072, 0.467130333, 1});
}

Value erf_f32(Value x) {
    return saturating_rational(
        x, 3.92, {2.05008405e-06, 0.000284883834, 0.00376565475, 0.0527488403, 0.190407306, 1.12837911},
        {3.80917409e-05, 0.00116254517, 0.0149692921, 0.114109464, 0.502076805, 1});
}

}  // namespace backplane::codegen
