#include "codegen/math.hpp"

#include <numbers>

// The coefficients are minimax fits of the relative error, listed from the highest degree down.

namespace backplane::codegen {
namespace {

using ir::Value;
using Coefficients = std::initializer_list<double>;

Value polynomial(Value x, Coefficients coefficients) {
    Value sum = x.like(*coefficients.begin());
    for (const double coefficient : std::span(coefficients).subspan(1)) {
        sum = x.builder->multiply_add(sum, x, x.like(coefficient));
    }
    return sum;
}

/// x * P(x^2) / Q(x^2) for an odd function that rounds to 1 from `limit` on. Past the limit the quotient
/// is held while x keeps growing, so the clamp gives exactly 1.
Value saturating_rational(Value x, double limit, Coefficients numerator, Coefficients denominator) {
    const Value square = lesser(x.like(limit * limit), x * x);
    const Value result = x * polynomial(square, numerator) / polynomial(square, denominator);
    return greater(x.like(-1), lesser(x.like(1), result));
}

Value power_of_two(Value exponent) {
    ir::Builder& code = *exponent.builder;
    return code.bitcast(code.compute(Op::shift_left, {exponent + exponent.like(127), exponent.like(23)}),
                        DataType::f32);
}

}  // namespace

Value exp_f32(Value x) {
    ir::Builder& code = *x.builder;
    // Masked attention scores end up here, and underflowing on them is slow on some processors.
    const Value vanishes = x < x.like(-104);
    x = select(vanishes, x.like(0), lesser(x.like(89), x));

    // x = n * ln 2 + r. Adding 1.5 * 2^23 rounds n and leaves it in the low bits.
    const Value shifter = x.like(0x1.8p23);
    const Value shifted = code.multiply_add(x, x.like(std::numbers::log2e), shifter);
    const Value n = shifted - shifter;
    constexpr double ln2_high = 0.693145751953125;  // Few enough bits for n * ln2_high to be exact.
    Value r = code.multiply_add(n, x.like(-ln2_high), x);
    r = code.multiply_add(n, x.like(ln2_high - std::numbers::ln2), r);
    const Value fraction =
        polynomial(r, {0.00138144672, 0.00836878084, 0.0416683927, 0.166665196, 0.49999994, 1, 1});

    // Scaling in two steps reaches both infinity and the subnormal numbers.
    const Value exponent = code.bitcast(shifted, DataType::i32) - code.bitcast(shifter, DataType::i32);
    const Value half = code.compute(Op::shift_right, {exponent, exponent.like(1)});
    return select(vanishes, x.like(0), fraction * power_of_two(half) * power_of_two(exponent - half));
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
