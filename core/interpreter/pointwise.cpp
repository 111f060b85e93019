#include <cstring>
#include <numbers>

#include "interpreter/arithmetic.hpp"
#include "interpreter/evaluators.hpp"

namespace backplane::core::evaluators {
namespace {

template <typename Wide>
using Unary = Wide (*)(Wide);

template <typename Function>
struct Row {
    Op op;
    Function function;
};

template <typename Function, std::size_t Size>
Function look_up(const std::array<Row<Function>, Size>& table, Op op) {
    for (const Row<Function>& row : table) {
        if (row.op == op) return row.function;
    }
    fail(ErrorCode::internal, "the interpreter lacks an operation for this data type");
}

double exact_gelu(double x) {
    return x * (std::erfc(-x / std::numbers::sqrt2) / 2);
}

double approximate_gelu(double x) {
    const double inner = std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x));
    return x * ((1 + std::tanh(inner)) / 2);
}

constexpr auto float_unaries = std::to_array<Row<Unary<double>>>({
    {Op::floor, [](double x) { return std::floor(x); }},
    {Op::round, [](double x) { return std::nearbyint(x); }},
    {Op::sqrt, [](double x) { return std::sqrt(x); }},
    {Op::exp, [](double x) { return std::exp(x); }},
    {Op::log, [](double x) { return std::log(x); }},
    {Op::sin, [](double x) { return std::sin(x); }},
    {Op::cos, [](double x) { return std::cos(x); }},
    {Op::tanh, [](double x) { return std::tanh(x); }},
    {Op::erf, [](double x) { return std::erf(x); }},
    {Op::neg, [](double x) { return -x; }},
    {Op::abs, [](double x) { return std::abs(x); }},
    {Op::relu, [](double x) { return greater(x, 0.0); }},
    {Op::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
    {Op::gelu, exact_gelu},
});

template <typename Integer>
constexpr auto integer_unaries = std::to_array<Row<Unary<Integer>>>({
    {Op::neg, [](Integer x) { return difference<Integer>(0, x); }},
    {Op::abs, [](Integer x) { return std::cmp_less(x, 0) ? difference<Integer>(0, x) : x; }},
    {Op::relu, [](Integer x) { return greater<Integer>(x, 0); }},
});

constexpr auto float_binaries = std::to_array<Row<Binary<double>>>({
    {Op::add, sum<double>},
    {Op::sub, difference<double>},
    {Op::mul, times<double>},
    {Op::div, [](double x, double y) { return x / y; }},
    {Op::rem, [](double x, double y) { return std::fmod(x, y); }},
    {Op::pow, [](double x, double y) { return std::pow(x, y); }},
    {Op::min, lesser<double>},
    {Op::max, greater<double>},
    {Op::atan2, [](double y, double x) { return std::atan2(y, x); }},
});

// Dividing the least integer by -1 traps, so -1 is a case of its own.

template <typename Integer>
Integer quotient(Integer x, Integer y) {
    if (std::cmp_equal(y, -1)) return difference<Integer>(0, x);
    return y == 0 ? 0 : x / y;
}

template <typename Integer>
Integer remainder(Integer x, Integer y) {
    return y == 0 || std::cmp_equal(y, -1) ? 0 : x % y;
}

template <typename Integer>
Integer shift_left(Integer x, Integer count) {
    return static_cast<std::uint64_t>(count) < 64 ? x << count : 0;
}

template <typename Integer>
Integer shift_right(Integer x, Integer count) {
    return static_cast<std::uint64_t>(count) < 64 ? x >> count : (x >> 63) >> 1;
}

template <typename Integer>
constexpr auto integer_binaries = std::to_array<Row<Binary<Integer>>>({
    {Op::add, sum<Integer>},
    {Op::sub, difference<Integer>},
    {Op::mul, times<Integer>},
    {Op::div, quotient<Integer>},
    {Op::rem, remainder<Integer>},
    {Op::min, lesser<Integer>},
    {Op::max, greater<Integer>},
    {Op::bit_and, [](Integer x, Integer y) { return x & y; }},
    {Op::bit_or, [](Integer x, Integer y) { return x | y; }},
    {Op::bit_xor, [](Integer x, Integer y) { return x ^ y; }},
    {Op::shift_left, shift_left<Integer>},
    {Op::shift_right, shift_right<Integer>},
});

/// In the order of `Comparison`.
template <typename Wide>
constexpr std::array<Binary<Wide>, 4> comparisons{
    [](Wide x, Wide y) -> Wide { return x == y; },
    [](Wide x, Wide y) -> Wide { return x != y; },
    [](Wide x, Wide y) -> Wide { return x < y; },
    [](Wide x, Wide y) -> Wide { return x <= y; },
};

/// Widens a piece of the first two operands at a time. With one operand, `function` gets 0 as its second.
template <typename Wide, typename Function>
void map(const Evaluation& call, const Function& function) {
    constexpr std::int64_t piece = 1024;
    const std::int64_t count = call.result().count();
    std::vector<Wide> left;
    std::vector<Wide> right;
    for (std::int64_t first = 0; first < count; first += piece) {
        call.poll(first);
        left.resize(std::min(piece, count - first));
        right.resize(left.size());
        load<Wide>(call.operands[0], first, left);
        if (call.operands.size() > 1) load<Wide>(call.operands[1], first, right);
        for (std::size_t i = 0; i < left.size(); ++i) left[i] = function(left[i], right[i]);
        store<Wide>(left, call.result(), first);
    }
}

template <typename Wide>
Unary<Wide> unary_function(const Node& node) {
    if constexpr (std::is_integral_v<Wide>) {
        return look_up(integer_unaries<Wide>, node.op);
    } else {
        const bool approximate = node.op == Op::gelu && node.integer("approximate") != 0;
        return approximate ? approximate_gelu : look_up(float_unaries, node.op);
    }
}

}  // namespace

void cast(const Evaluation& call) {
    with_wide_type(call.operands[0].element, [&]<typename Wide>(Wide) {
        map<Wide, Binary<Wide>>(call, [](Wide x, Wide) { return x; });
    });
}

void select(const Evaluation& call) {
    const std::size_t size = size_of(call.result().element);
    const std::int64_t count = call.result().count();
    for (std::int64_t i = 0; i < count; ++i) {
        call.poll(i);
        const Operand& chosen = call.operands[call.operands[0].data[i] != std::byte{0} ? 1 : 2];
        std::memcpy(call.result().data + (i * size), chosen.data + (i * size), size);
    }
}

void compare(const Evaluation& call) {
    const auto comparison = static_cast<std::size_t>(comparison_of(call.node.attributes));
    with_wide_type(call.operands[0].element,
                   [&]<typename Wide>(Wide) { map<Wide>(call, comparisons<Wide>.at(comparison)); });
}

void unary(const Evaluation& call) {
    with_wide_type(call.result().element, [&]<typename Wide>(Wide) {
        map<Wide>(call, [function = unary_function<Wide>(call.node)](Wide x, Wide) { return function(x); });
    });
}

void binary(const Evaluation& call) {
    with_wide_type(call.result().element, [&]<typename Wide>(Wide) {
        if constexpr (std::is_integral_v<Wide>) {
            map<Wide>(call, look_up(integer_binaries<Wide>, call.node.op));
        } else {
            map<Wide>(call, look_up(float_binaries, call.node.op));
        }
    });
}

}  // namespace backplane::core::evaluators
