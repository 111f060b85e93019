#include "codegen/elementary.hpp"
#include "codegen/exact_arithmetic.hpp"
#include "codegen/subnormals.hpp"

namespace backplane::codegen::elementary {
namespace {

using ir::Value;

/// Improves an estimate by Newton's method. Vulkan promises only the precision of f32, so f64 takes two
/// steps.
Value refined(Value x, Value estimate, const std::function<Value(Value)>& correction) {
    Value corrected = estimate;
    for (int step = by_width(x, 1, 2); step > 0; --step) corrected = corrected + correction(corrected);
    const Value least = x.like(std::ldexp(1, (2 * fraction_bits_of(x)) - bias_of(x) + 4));
    return select(is_finite(corrected) & (least < magnitude(x)) & (least < magnitude(estimate)), corrected,
                  estimate);
}

/// A GPU's quotient can be off by 2.5 units, so that 6 / 3 rounds down to 1, and is 0 for the largest
/// divisors.
Value refined_quotient(Value x, Value y) {
    const Value scale = select(y.like(std::ldexp(1, bias_of(y) - 1)) < magnitude(y), y.like(0.25), y.like(1));
    return refined(x, x / (y * scale) * scale, [&](Value quotient) { return residual(x, y, quotient) / y; });
}

/// The same goes for its root, which is undefined below zero.
Value refined_root(Value x) {
    const Value root = refined(x, x.builder->compute(Op::sqrt, {x}), [&](Value estimate) {
        return residual(x, estimate, estimate) / (estimate + estimate);
    });
    return select(is_zero(x), x, select(has_sign(x), x.like(NAN), select(is_finite(x), root, x)));
}

}  // namespace

Value divide(Value x, Value y) {
    return flushes(x) ? gradual_quotient(x, y, refined_quotient) : refined_quotient(x, y);
}

Value sqrt(Value x) {
    return flushes(x) ? gradual_root(x, refined_root) : refined_root(x);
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

}  // namespace backplane::codegen::elementary
