#include "codegen/subnormals.hpp"

#include "codegen/float_bits.hpp"

namespace backplane::codegen {
namespace {

using ir::Value;

/// Scaling by this power of two makes any subnormal number a normal one, with room for all its bits.
constexpr int headroom = 128;

/// A finite number other than zero, with an exponent that has no limits.
struct Unpacked {
    Value like;      ///< Has its type and sign.
    Value mantissa;  ///< With its leading one.
    Value exponent;  ///< With its bias.

    static Unpacked of(Value x) {
        const int fraction_bits = fraction_bits_of(x);
        const Value size = as_signed(magnitude(x));
        const Value leading = size.like(1) << fraction_bits;
        const Value is_small = size < leading;
        const Value normal = select(is_small, as_signed(x.builder->cast(size, x.type.element)), size);
        const Value lowered = select(is_small, size.like(bias_of(x) + fraction_bits - 1), size.like(0));
        return {x, (normal & (leading - size.like(1))) | leading, (normal >> fraction_bits) - lowered};
    }

    /// Rounds to nearest. The sign of `excess` says whether the exact number is a little larger or smaller.
    [[nodiscard]] Value pack(Value excess) const {
        ir::Builder& code = *like.builder;
        const int fraction_bits = fraction_bits_of(like);
        const Value one = mantissa.like(1);
        const Value nudge = greater(one.like(-1), lesser(one, excess));
        const Value dropped = greater(one, lesser(one.like(3) - exponent, one.like(fraction_bits + 5)));
        const Value fine = (mantissa << 2) + nudge;
        const Value is_odd = code.compute(Op::shift_right, {fine, dropped}) & one;
        const Value below_half = code.compute(Op::shift_left, {one, dropped - one}) - one;
        const Value subnormal = code.compute(Op::shift_right, {fine + below_half + is_odd, dropped});
        const Value normal =
            select(exponent <= one.like(2 * bias_of(like)), ((exponent - one) << fraction_bits) + mantissa,
                   as_signed(like.like(HUGE_VAL)));
        return code.bitcast(select(exponent < one, subnormal, normal) | as_signed(sign_of(like)),
                            like.type.element);
    }

    [[nodiscard]] Unpacked times_power(Value by) const { return {like, mantissa, exponent + by}; }
    [[nodiscard]] Value power() const { return exponent - exponent.like(bias_of(like)); }
    /// From 1 to 2, with the sign.
    [[nodiscard]] Value significand() const {
        const Value bits = mantissa + (mantissa.like(bias_of(like) - 1) << fraction_bits_of(like));
        return like.builder->bitcast(bits | as_signed(sign_of(like)), like.type.element);
    }
};

/// A finite `x` times 2^power.
Value scaled(Value x, int power) {
    const Unpacked number = Unpacked::of(x);
    return select(is_zero(x), x,
                  number.times_power(number.exponent.like(power)).pack(number.exponent.like(0)));
}

Value unless(Value is_rare, Value usual, const std::function<Value()>& careful) {
    ir::Builder& code = *usual.builder;
    const Value result = code.variable("result", usual.type);
    code.write(result, usual);
    code.branch(is_rare, [&] { code.write(result, careful()); });
    return code.read(result);
}

Value sum(Op op, Value x, Value y) {
    ir::Builder& code = *x.builder;
    // Beside a number with a larger exponent than this, a subnormal one is lost in rounding anyway.
    const Value both = bits_of(magnitude(x)) | bits_of(magnitude(y));
    const Value are_tiny = both - both.like(1) < (both.like(64) << fraction_bits_of(x)) - both.like(1);
    return unless(are_tiny, code.compute(op, {x, y}), [&] {
        const Value left = scaled(x, headroom);
        return scaled(code.compute(op, {left, scaled(y, headroom)}), -headroom);
    });
}

Value are_ordinary(Value x, Value y) {
    return is_finite(x) & is_finite(y) & (!is_zero(x)) & (!is_zero(y));
}

Value product(Value x, Value y) {
    const Value usual = x * y;
    const Value may_have_flushed = (is_zero(usual) | is_nan(usual)) & (!is_zero(x)) & (!is_zero(y));
    return unless(may_have_flushed, usual, [&] {
        const Unpacked left = Unpacked::of(x);
        const Unpacked right = Unpacked::of(y);
        const Unpacked rounded = Unpacked::of(left.significand() * right.significand());
        // The rounding error is small, so the low bits of the integers tell it.
        const Value place = rounded.power() + rounded.exponent.like(fraction_bits_of(x));
        const Value excess =
            (left.mantissa * right.mantissa) - x.builder->compute(Op::shift_left, {rounded.mantissa, place});
        const Value special = away_from_subnormal(x) * away_from_subnormal(y);
        return select(are_ordinary(x, y), rounded.times_power(left.power() + right.power()).pack(excess),
                      special);
    });
}

}  // namespace

Value gradual_quotient(Value x, Value y, Value (*divide)(Value, Value)) {
    const Value usual = divide(x, y);
    return unless(is_subnormal(x) | is_subnormal(y) | (is_zero(usual) ^ is_zero(x)), usual, [&] {
        const Unpacked left = Unpacked::of(x);
        const Unpacked right = Unpacked::of(y);
        const Unpacked rounded = Unpacked::of(divide(left.significand(), right.significand()));
        const Value special = away_from_subnormal(x) / away_from_subnormal(y);
        return select(are_ordinary(x, y),
                      rounded.times_power(left.power() - right.power()).pack(left.exponent.like(0)), special);
    });
}

Value gradual_root(Value x, Value (*root)(Value)) {
    const Value is_small = is_subnormal(x);
    const Value result = root(unless(is_small, x, [&] { return scaled(x, headroom); }));
    return result * select(is_small, x.like(std::ldexp(1, -headroom / 2)), x.like(1));
}

std::optional<Value> emit_gradual(Op op, Value x, Value y) {
    ir::Builder& code = *x.builder;
    switch (op) {
        case Op::add:
        case Op::sub: return sum(op, x, y);
        case Op::mul: return product(x, y);
        case Op::floor: return code.compute(op, {away_from_subnormal(x)});
        default: return std::nullopt;
    }
}

Value gradual_compare(Comparison comparison, Value x, Value y) {
    if (!flushes(x)) return x.builder->compare(comparison, x, y);
    const auto ordered = [](Value number) {
        const Value size = as_signed(magnitude(number));
        return select(has_sign(number), size.like(0) - size, size);
    };
    const Value left = ordered(x);
    const Value holds = x.builder->compare(comparison, left, ordered(y));
    const Value has_nan = is_nan(x) | is_nan(y);
    return comparison == Comparison::not_equal ? holds | has_nan : holds & !has_nan;
}

Value gradual_cast(Value x, DataType to) {
    ir::Builder& code = *x.builder;
    if (to == DataType::boolean && flushes(x)) return !is_zero(x);
    const Value usual = code.cast(x, to);
    if (to == x.type.element || !is_floating(to) || !is_floating(x.type.element) ||
        !code.abilities().flushes_f32)
        return usual;
    constexpr double least_f32 = 0x1p-149;
    if (to == DataType::f64) {
        const Value size = code.cast(bits_of(magnitude(x)), to) * usual.like(least_f32);
        return select(is_subnormal(x), flipped(size, code.cast(sign_of(x), DataType::u64) << 32), usual);
    }
    const Value steps = code.cast(nearest_whole(magnitude(x) * x.like(1 / least_f32)), DataType::u32);
    const Value sign = code.cast(sign_of(x) >> 32, DataType::u32);
    return select(magnitude(x) < x.like(0x1p-126), code.bitcast(steps | sign, to), usual);
}

}  // namespace backplane::codegen
