#include <array>
#include <numbers>

#include "codegen/elementary.hpp"
#include "codegen/float_bits.hpp"
#include "codegen/math.hpp"

namespace backplane::codegen::elementary {
namespace {

using ir::Value;
using std::numbers::pi;

/// The binary digits of 1 / 2 pi.
constexpr std::array<std::uint64_t, 18> per_turn{
    0x28BE60DB9391054A, 0x7F09D5F47D4D3770, 0x36D8A5664F10E410, 0x7F9458EAF7AEF158, 0x6DC91B8E909374B8,
    0x01924BBA82746487, 0x3F877AC72C4A69CF, 0xBA208D7D4BAED121, 0x3A671C09AD17DF90, 0x4E64758E60D4CE7D,
    0x272117E2EF7E4A0E, 0xC7FE25FFF7816603, 0xFBCBC462D6829B47, 0xDB4D9FB3C9F2C26D, 0xD3D18FD9A797FA8B,
    0x5D49EEB1FAF97C5E, 0xCF41CE7DE294A4BA, 0x9AFED7EC47E35742};

int width_of(Value x) {
    return 8 * static_cast<int>(size_of(x.type.element));
}

/// The digits as words like `bits`, after one word of zeros, as far as the largest exponent reaches.
Value digit_table(Value bits, int largest_exponent) {
    ir::Builder& code = *bits.builder;
    const int width = width_of(bits);
    const int count = (largest_exponent / width) + 4;
    const Value table = code.array("digits", bits.type.element, count);
    code.store(table, {code.index(0)}, bits.like(0));
    for (int word = 1; word < count; ++word) {
        const auto first = static_cast<std::size_t>(word - 1) * static_cast<std::size_t>(width);
        code.store(table, {code.index(word)},
                   code.bits(bits.type.element, per_turn.at(first / 64) << (first % 64) >> (64 - width)));
    }
    return table;
}

/// The fraction of a whole turn that an angle of 1 or more leaves, as an unsigned integer of its width. Only
/// the two words of digits that follow the angle's exponent bear on it.
Value turn_of(Value angle) {
    ir::Builder& code = *angle.builder;
    const int width = width_of(angle);
    const int fraction_bits = fraction_bits_of(angle);
    const Value bits = bits_of(angle);
    const Value table = digit_table(bits, bias_of(angle) + 1 - fraction_bits);
    const Value first_bit = (bits >> fraction_bits) - bits.like(bias_of(angle) + fraction_bits - width);
    const Value shift = first_bit & bits.like(width - 1);
    const Value first_word = code.cast(first_bit / bits.like(width), code.abilities().index);
    const auto word = [&](int ahead) { return code.load(table, {first_word + code.index(ahead)}); };
    const auto window = [&](int ahead) {
        const Value high = code.compute(Op::shift_left, {word(ahead), shift});
        return high | code.compute(Op::shift_right, {word(ahead + 1) >> 1, bits.like(width - 1) - shift});
    };
    const Value leading = bits.like(1) << fraction_bits;
    const Value mantissa = (bits & (leading - bits.like(1))) | leading;
    const Value fine = window(1);
    const int half = width / 2;
    const auto low = [&](Value x) { return (x << half) >> half; };
    const Value middle =
        (((mantissa >> half) * low(fine)) >> half) + ((low(mantissa) * (fine >> half)) >> half);
    return (mantissa * window(0)) + ((mantissa >> half) * (fine >> half)) + middle;
}

double sign_for(int degree) {
    return degree % 2 == 0 ? 1 : -1;
}

/// The sine of `angle`, which has no sign, plus some quarter turns.
Value sine_from(Value angle, int quarters) {
    ir::Builder& code = *angle.builder;
    const DataType type = angle.type.element;
    const int width = width_of(angle);
    const Value quadrant = code.variable("quadrant", bits_of(angle).type);
    const Value rest = code.variable("rest", angle.type);
    const auto subtract_quarters = [&] {
        // The first two parts of pi / 2 have so few bits that their multiples are exact.
        const std::array parts =
            by_width(angle, std::array{0x1.92p0, 0x1.fb4p-12, (pi / 2) - 0x1.92p0 - 0x1.fb4p-12},
                     std::array{0x1.921fb54400000p+0, 0x1.0b4611a600000p-34, 0x1.3198a2e037073p-69});
        const Value count = nearest_whole(angle * angle.like(2 / pi));
        Value left = angle;
        for (const double part : parts) left = left - (count * angle.like(part));
        code.write(rest, left);
        code.write(quadrant, code.cast(count, quadrant.type.element));
    };
    code.branch(angle < angle.like(by_width(angle, 0x1p13, 0x1p20)), subtract_quarters, [&] {
        const Value turn = turn_of(angle);
        const Value nearest = (turn + (turn.like(1) << (width - 3))) >> (width - 2);
        code.write(rest, code.cast(as_signed(turn - (nearest << (width - 2))), type) *
                             angle.like(std::ldexp(pi, 1 - width)));
        code.write(quadrant, nearest);
    });
    const Value r = code.read(rest);
    const Value square = r * r;
    const Value tail = series(square, by_width(r, 4, 8),
                              [](int degree) { return -sign_for(degree) / factorial((2 * degree) + 3); });
    const Value cosine = series(square, by_width(r, 6, 9),
                                [](int degree) { return sign_for(degree) / factorial(2 * degree); });
    const Value turned = code.read(quadrant) + quadrant.like(quarters);
    const Value result = select(equal(turned & turned.like(1), turned.like(0)),
                                code.multiply_add(r * square, tail, r), cosine);
    return select(is_finite(angle), flipped(result, (turned >> 1) << (width - 1)), angle.like(NAN));
}

}  // namespace

Value sin(Value x) {
    return flipped(sine_from(magnitude(x), 0), sign_of(x));
}

Value cos(Value x) {
    return sine_from(magnitude(x), 1);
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
        series(square, by_width(x, 8, 20), [](int degree) { return -sign_for(degree) / ((2 * degree) + 3); });
    Value angle = x.builder->multiply_add(t * square, tail, t);
    angle = select(is_wide, angle + x.like(pi / 4), angle);
    angle = select(is_steep, x.like(pi / 2) - angle, angle);
    angle = select(has_sign(x), x.like(pi) - angle, angle);
    return select(is_nan(x) | is_nan(y), x.like(NAN), flipped(angle, sign_of(y)));
}

}  // namespace backplane::codegen::elementary
