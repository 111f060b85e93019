#include <numbers>

#include <catch2/catch_test_macros.hpp>

#include "core/interpreter/running.hpp"

namespace backplane::testing {
namespace {

using enum DataType;

constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();

Tensor binary(Op op, DataType type, const Numbers& x, const Numbers& y) {
    return compute(op, {list(type, x), list(type, y)});
}

Tensor cast(const Tensor& x, DataType to) {
    return compute(Op::cast, {x}, {{"type", to_attribute(to)}});
}

TEST_CASE("integer arithmetic wraps at the type's own width") {
    CHECK(binary(Op::add, i8, {127, -128}, {1, -1}).numbers() == Numbers{-128, 127});
    CHECK(binary(Op::sub, u8, {0}, {1}).numbers() == Numbers{255});
    CHECK(binary(Op::mul, u16, {65535}, {65535}).numbers() == Numbers{1});
    CHECK(binary(Op::mul, i32, {65536}, {32768}).numbers() == Numbers{-2147483648.0});
    CHECK(compute(Op::add, {integer_list({most}), integer_list({1})}).integers() == Integers{least});
    CHECK(compute(Op::neg, {integer_list({least, 3})}).integers() == Integers{least, -3});
    CHECK(compute(Op::abs, {list(i8, {-128, -3, 3})}).numbers() == Numbers{-128, 3, 3});
}

TEST_CASE("integer division rounds towards zero and never traps") {
    CHECK(binary(Op::div, i32, {7, -7, 7, -7, 7}, {2, 2, -2, -2, 0}).numbers() == Numbers{3, -3, -3, 3, 0});
    CHECK(binary(Op::rem, i32, {7, -7, 7, -7, 7}, {4, 4, -4, -4, 0}).numbers() == Numbers{3, -3, 3, -3, 0});
    CHECK(binary(Op::div, i8, {-128}, {-1}).numbers() == Numbers{-128});
    CHECK(compute(Op::div, {integer_list({least}), integer_list({-1})}).integers() == Integers{least});
    CHECK(compute(Op::rem, {integer_list({least}), integer_list({-1})}).integers() == Integers{0});
}

TEST_CASE("the top bit of a u64 is no sign") {
    const Tensor x = integer_list({-1, 5}, u64);
    const Tensor y = integer_list({2, -1}, u64);
    CHECK(compute(Op::div, {x, y}).integers() == Integers{most, 0});
    CHECK(compute(Op::rem, {x, y}).integers() == Integers{1, 5});
    CHECK(compute(Op::min, {x, y}).integers() == Integers{2, 5});
    CHECK(compute(Op::shift_right, {x, y}).integers() == Integers{most / 2, 0});
    CHECK(cast(x, f64).numbers() == Numbers{0x1p64, 5});
}

TEST_CASE("shifts by the width or more move every bit out") {
    CHECK(binary(Op::shift_left, i8, {1, 1, 1, 1}, {3, 7, 8, -1}).numbers() == Numbers{8, -128, 0, 0});
    CHECK(binary(Op::shift_right, i8, {-8, -8, 8, -8}, {1, 8, 8, -1}).numbers() == Numbers{-4, -1, 0, -1});
    CHECK(binary(Op::shift_right, u8, {255, 255}, {7, 8}).numbers() == Numbers{1, 0});
    CHECK(binary(Op::shift_left, i64, {1, 1}, {63, 64}).integers() == Integers{least, 0});
    CHECK(binary(Op::shift_right, i64, {-1, 1}, {64, 64}).integers() == Integers{-1, 0});
}

TEST_CASE("and, or and xor work on bits and on truth") {
    CHECK(binary(Op::bit_and, i16, {12, -1}, {10, 7}).numbers() == Numbers{8, 7});
    CHECK(binary(Op::bit_or, u32, {12}, {10}).numbers() == Numbers{14});
    CHECK(binary(Op::bit_xor, boolean, {0, 0, 1, 1}, {0, 1, 0, 1}).numbers() == Numbers{0, 1, 1, 0});
}

TEST_CASE("any byte but zero is true") {
    const Tensor odd{{boolean, {2}}, {std::byte{2}, std::byte{0}}};
    CHECK(compute(Op::bit_and, {odd, list(boolean, {1, 1})}).bytes ==
          std::vector{std::byte{1}, std::byte{0}});
}

TEST_CASE("floats become integers by truncating and saturating") {
    const Tensor x = list(f32, {2.9, -2.9, 1e30, -1e30, infinity, not_a_number});
    CHECK(cast(x, i8).numbers() == Numbers{2, -2, 127, -128, 127, 0});
    CHECK(cast(x, u16).numbers() == Numbers{2, 0, 65535, 0, 65535, 0});
    CHECK(cast(x, i64).integers() == Integers{2, -2, most, least, most, 0});
    CHECK(cast(x, u64).integers() == Integers{2, 0, -1, 0, -1, 0});
    CHECK(cast(list(f32, {-0.0, 0.25, not_a_number}), boolean).numbers() == Numbers{0, 1, 1});
}

TEST_CASE("integers wrap into narrower integers but not into bool") {
    const Tensor x = list(i32, {256, 200, -1});
    CHECK(cast(x, i8).numbers() == Numbers{0, -56, -1});
    CHECK(cast(x, u32).numbers() == Numbers{256, 200, 4294967295.0});
    CHECK(cast(x, boolean).numbers() == Numbers{1, 1, 1});
}

TEST_CASE("a large integer is rounded once on its way to a narrow float") {
    // Each is just above a tie, which rounding to a double first would turn into the tie itself.
    const std::int64_t base = std::int64_t{1} << 60;
    CHECK(cast(integer_list({base + (base >> 24) + 1}), f32).numbers() == Numbers{0x1p60 + 0x1p37});
    CHECK(cast(integer_list({base + (base >> 8) + 1, -base - (base >> 8) - 1, base + (base >> 8)}), bf16)
              .numbers() == Numbers{0x1p60 + 0x1p53, -0x1p60 - 0x1p53, 0x1p60});
    CHECK(cast(list(f64, {1e300, 65520}), f16).numbers() == Numbers{infinity, infinity});
}

TEST_CASE("bitcast and select keep the bits of a signalling NaN") {
    const Tensor bits = list(u32, {0x7f800001, 0x3f800000});
    const Tensor floats = compute(Op::bitcast, {bits}, {{"type", to_attribute(f32)}});
    CHECK(exactly(floats) == "[nan, 1]");
    CHECK(compute(Op::select, {list(boolean, {1, 0}), floats, list(f32, {5, 1})}).bytes == bits.bytes);
}

TEST_CASE("rounding keeps the sign of zero and breaks ties to even") {
    const Tensor x = list(f32, {0.5, 1.5, 2.5, -0.5, -2.5});
    CHECK(exactly(compute(Op::round, {x})) == "[0, 2, 2, -0, -2]");
    CHECK(exactly(compute(Op::floor, {x})) == "[0, 1, 2, -1, -3]");
}

TEST_CASE("functions have their limits at the edges") {
    const Tensor edges = list(f32, {-infinity, 0, infinity, not_a_number});
    CHECK(exactly(compute(Op::exp, {edges})) == "[0, 1, inf, nan]");
    CHECK(exactly(compute(Op::log, {edges})) == "[nan, -inf, inf, nan]");
    CHECK(exactly(compute(Op::sqrt, {edges})) == "[nan, 0, inf, nan]");
    CHECK(exactly(compute(Op::tanh, {edges})) == "[-1, 0, 1, nan]");
    CHECK(exactly(compute(Op::erf, {edges})) == "[-1, 0, 1, nan]");
    CHECK(exactly(binary(Op::div, f16, {1, -1, 0}, {0, 0, 0})) == "[inf, -inf, nan]");
    CHECK(exactly(binary(Op::rem, f32, {-5.5, 5.5, 1}, {2, -2, 0})) == "[-1.5, 1.5, nan]");
    CHECK(exactly(binary(Op::pow, f32, {-2, -2, not_a_number}, {3, 0.5, 0})) == "[-8, nan, 1]");
}

TEST_CASE("functions match tabulated values") {
    const Tensor one = list(f64, {1});
    const std::map<Op, double> at_one{{Op::exp, 2.718281828459}, {Op::sin, 0.841470984808},
                                      {Op::cos, 0.540302305868}, {Op::tanh, 0.761594155956},
                                      {Op::erf, 0.842700792950}, {Op::sigmoid, 0.731058578630}};
    for (const auto& [op, value] : at_one) CHECK(distance(compute(op, {one}), {value}) < 1e-11);
    CHECK(distance(binary(Op::atan2, f64, {1}, {-1}), {0.75 * std::numbers::pi}) < 1e-15);
}

TEST_CASE("NaN wins min and max, and fails every comparison but not_equal") {
    const Numbers x{not_a_number, 1, 1, 2};
    const Numbers y{1, not_a_number, 2, 2};
    CHECK(exactly(binary(Op::min, f32, x, y)) == "[nan, nan, 1, 2]");
    CHECK(exactly(binary(Op::max, bf16, x, y)) == "[nan, nan, 2, 2]");
    const auto compare = [&](Comparison comparison) {
        return compute(Op::compare, {list(f32, x), list(f32, y)}, {{"comparison", to_attribute(comparison)}});
    };
    CHECK(compare(Comparison::equal).numbers() == Numbers{0, 0, 0, 1});
    CHECK(compare(Comparison::not_equal).numbers() == Numbers{1, 1, 1, 0});
    CHECK(compare(Comparison::less).numbers() == Numbers{0, 0, 1, 0});
    CHECK(compare(Comparison::less_equal).numbers() == Numbers{0, 0, 1, 1});
}

TEST_CASE("operations on narrow types give the wide result, rounded") {
    for (const OpInfo& op : operations) {
        if (!op.attributes.empty() || op.op == Op::select || is_control_flow(op.op)) continue;
        for (const DataTypeInfo& type : data_types) {
            if (!detail::is_accepted(op.accepts, type.type)) continue;
            CAPTURE(op.name, type.name);
            const std::size_t arity = detail::split_list(op.operands).size();
            const Tensor found = compute(op.op, std::vector(arity, tensor(type.type, {1, 1}, {1})));
            const DataType wide = is_floating(type.type) ? f64 : i64;
            const Tensor expected = compute(op.op, std::vector(arity, tensor(wide, {1, 1}, {1})));
            CHECK(distance(found, cast(expected, type.type).numbers()) == 0);
        }
    }
}

TEST_CASE("a long tensor is computed to its last element") {
    Numbers x(2500);
    std::iota(x.begin(), x.end(), 0);
    Numbers doubled;
    for (const double number : x) doubled.push_back(2 * number);
    CHECK(binary(Op::add, i16, x, x).numbers() == doubled);
}

}  // namespace
}  // namespace backplane::testing
