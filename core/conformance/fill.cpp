#include "conformance/fill.hpp"

#include <cmath>

#include "conformance/format.hpp"

namespace backplane::core::conformance {
namespace {

using Kind = Fill::Kind;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array specials{std::numeric_limits<double>::quiet_NaN(), infinity, -infinity, 0.0, -0.0};

std::vector<double> float_edges(const Format& format) {
    const Format own = format_of(format.operands, Precision::model);
    // A reduced precision promises nothing about subnormal numbers.
    const double least = format.is_reduced ? own.least_normal : own.least_normal * own.epsilon;
    std::vector<double> values(specials.begin(), specials.end());
    for (const double magnitude :
         {0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, 100.0, 0.001, own.greatest, own.least_normal, least})
        values.insert(values.end(), {magnitude, -magnitude});
    // Where adding a half does not round.
    values.insert(values.end(), {0.5 - (own.epsilon / 4), (1 / own.epsilon) + 1, (1 / own.epsilon) - 0.5,
                                 1 + own.epsilon, 1 - own.epsilon, -0.25, 20, -20});
    // The limits of integer types.
    values.insert(values.end(), {127.5, 128, -129, 255.5, 256, 32768, -32769, 65536, 0x1p31, -0x1p31, 0x1p32,
                                 0x1p63, -0x1p63, 0x1p64, 3e9, 1e19});
    // Ties of narrower floats, and what only rounding twice makes one.
    values.insert(values.end(), {1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-24, 1 + 0x3p-24,
                                 1 + 0x1p-8 + 0x1p-30, 1 + 0x1p-11 + 0x1p-30, 65519, 65520});
    return values;
}

/// They wrap when they are stored.
Integers integer_edges(DataType type) {
    if (type == DataType::boolean) return {0, 1};
    const std::int64_t greatest = INT64_MAX >> (64 - info(type).bits);
    Integers values{0, 1, 2, 3, -1, -2, -3, -7, greatest, greatest - 1, -greatest, -greatest - 1};
    // Shift counts, the limits of narrower integers, and the ends of what floats hold exactly.
    for (const int bits : {3, 4, 5, 6, 7, 8, 11, 16, 24, 31, 32, 53}) {
        const std::int64_t power = std::int64_t{1} << bits;
        values.insert(values.end(), {power - 1, power, power + 1});
    }
    // Ties of floats, and what only rounding twice makes one.
    values.insert(values.end(), {259, 2051, 65519, 65520, 0x1000003, 0x1010001, 0x1000001000000001,
                                 0x5555555555555555, -0x123456789abcdef});
    return values;
}

template <typename Number>
Number edge_at(const std::vector<Number>& values, const Fill& fill, std::int64_t position) {
    const std::int64_t index = fill.kind == Kind::slow_edges ? position / edge_count : position;
    return values[index % edge_count % std::ssize(values)];
}

/// The standard's distributions differ between libraries, and a seed must replay anywhere.
double uniform(double low, double high, Random& random) {
    return low + ((high - low) * static_cast<double>(random() >> 11U) * 0x1p-53);
}

double whole_number(double low, double high, Random& random) {
    return std::floor(uniform(low, high + 1, random));
}

double draw_float(const Fill& fill, bool has_specials, Random& random) {
    if (fill.kind == Kind::between) return uniform(fill.low, fill.high, random);
    if (fill.kind == Kind::whole) return whole_number(fill.low, fill.high, random);
    if (fill.kind == Kind::factors) return uniform(0.9, 1.1, random) * (random() % 2 == 0 ? 1 : -1);
    if (fill.kind == Kind::any && has_specials && random() % 12 == 0)
        return specials.at(random() % specials.size());
    return uniform(-4, 4, random);
}

std::int64_t draw_integer(const Fill& fill, DataType type, Random& random) {
    if (fill.kind == Kind::rarely_true) return random() % 8 == 0 ? 1 : 0;
    if (fill.kind == Kind::rarely_false) return random() % 8 == 0 ? 0 : 1;
    if (type == DataType::boolean && fill.kind != Kind::whole) return static_cast<std::int64_t>(random() % 2);
    if (fill.kind == Kind::any) return static_cast<std::int64_t>(random());
    if (fill.kind == Kind::one_outside) return 0;
    double number = whole_number(-100, 100, random);
    if (fill.kind == Kind::factors) number = random() % 8 == 0 ? 3 : std::copysign(1, number);
    if (fill.kind == Kind::between || fill.kind == Kind::whole)
        number = whole_number(std::floor(fill.low), std::ceil(fill.high), random);
    return static_cast<std::int64_t>(is_signed_integer(type) ? number : std::abs(number));
}

std::vector<double> floats(std::int64_t count, const Fill& fill, const Format& format, Random& random) {
    const bool wants_edges =
        (fill.kind == Kind::edges || fill.kind == Kind::slow_edges) && !format.is_quantized;
    const std::vector<double> edge_values = float_edges(format);
    std::vector<double> values(count);
    for (std::int64_t i = 0; i < count; ++i)
        values[i] =
            wants_edges ? edge_at(edge_values, fill, i) : draw_float(fill, !format.is_quantized, random);
    if (!format.is_reduced) return values;
    Bytes narrow(values.size() * size_of(format.operands));
    store<double>(values, {format.operands, {count}, narrow.data()});
    return load_all<double>({format.operands, {count}, narrow.data()});
}

Integers integers(std::int64_t count, const Fill& fill, DataType type, Random& random) {
    const bool wants_edges = fill.kind == Kind::edges || fill.kind == Kind::slow_edges;
    const Integers edge_values = integer_edges(type);
    Integers values(count);
    for (std::int64_t i = 0; i < count; ++i)
        values[i] = wants_edges ? edge_at(edge_values, fill, i) : draw_integer(fill, type, random);
    if (fill.kind == Kind::one_outside)
        values.at(random() % values.size()) = static_cast<std::int64_t>(fill.low);
    return values;
}

}  // namespace

HostTensor make_tensor(DataType type, const Integers& sizes, const Fill& fill, Precision precision,
                       Random& random) {
    const std::int64_t count = element_count(sizes);
    Bytes bytes(count * size_of(type));
    const Result tensor{type, sizes, bytes.data()};
    if (is_floating(type)) {
        store<double>(floats(count, fill, format_of(type, precision), random), tensor);
    } else {
        store<std::int64_t>(integers(count, fill, type, random), tensor);
    }
    return {type, sizes, make_weight(std::move(bytes))};
}

}  // namespace backplane::core::conformance
