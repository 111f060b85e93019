#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// All pairs of awkward values, as two inputs.
std::vector<Bytes> awkward_pairs(DataType type) {
    std::vector<Bytes> values;
    Sketch scratch;
    for (const double number : {0.0, -0.0, 1.0, -1.0, 2.5, -3.5, 7.0, 8.0, 31.0, 64.0, -129.0, 3e9, -1e20,
                                infinity, -infinity, nan}) {
        scratch.scalar(type, number);
        const auto bytes = scratch.graph().nodes.back().weight->bytes();
        values.emplace_back(bytes.begin(), bytes.end());
    }
    std::vector<Bytes> pairs(2);
    for (const Bytes& left : values) {
        for (const Bytes& right : values) {
            pairs[0].insert(pairs[0].end(), left.begin(), left.end());
            pairs[1].insert(pairs[1].end(), right.begin(), right.end());
        }
    }
    return pairs;
}

void check_each_element(const Bytes& actual, const Bytes& expected, DataType type) {
    if (!is_floating(type)) {
        const bool identical = actual == expected;
        CHECK(identical);
        return;
    }
    const std::vector<double> got = numbers_in(actual, type);
    const std::vector<double> wanted = numbers_in(expected, type);
    // Halves must be rounded exactly alike.
    const double tolerance = type == DataType::f32 ? 5e-7 : 1e-15;
    const auto [left, right] = std::ranges::mismatch(got, wanted, [&](double x, double y) {
        if (!std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y));
        return std::abs(x - y) <= (tolerance * std::abs(y)) + std::numeric_limits<float>::denorm_min();
    });
    if (left != got.end())
        FAIL_CHECK("element " << (left - got.begin()) << " is " << *left << ", not " << *right);
}

}  // namespace

TEST_CASE("every pointwise primitive treats awkward values of every type as the reference does") {
    for (const DataTypeInfo& type : data_types) {
        Sketch sketch;
        const ValueId x = sketch.tensor({256}, type.type);
        const ValueId y = sketch.tensor({256}, type.type);
        for (const OpInfo& op : operations) {
            if (!is_pointwise(op.op) || !op.attributes.empty() || op.op == Op::select) continue;
            if (!detail::is_accepted(op.accepts, type.type)) continue;
            sketch.give(sketch.apply(op.op, op.operands == "x" ? std::vector{x} : std::vector{x, y}));
        }
        for (const Comparison comparison :
             {Comparison::equal, Comparison::not_equal, Comparison::less, Comparison::less_equal}) {
            sketch.give(sketch.compare(comparison, x, y));
        }
        sketch.give(sketch.select(sketch.compare(Comparison::less, y, x), x, y));
        for (const DataTypeInfo& to : data_types) {
            if (to.type != type.type) sketch.give(sketch.cast(x, to.type));
        }

        const Graph& graph = sketch.graph();
        const std::vector<Bytes> inputs = awkward_pairs(type.type);
        const std::vector<Bytes> expected = run_reference(graph, inputs);
        const auto producers = producers_of(graph);
        for (const InstructionSet& instruction_set : host_instruction_sets()) {
            CpuProvider provider(instruction_set);
            const std::vector<Bytes> actual = Compiled(provider, graph).run(inputs);
            for (std::size_t i = 0; i < actual.size(); ++i) {
                const ValueId output = graph.outputs[i];
                INFO(name_of(*producers[output]) << " from " << type.name << " to " << graph.type(output)
                                                 << " on " << instruction_set.name);
                check_each_element(actual[i], expected[i], graph.type(output).element);
            }
        }
    }
}

TEST_CASE("every half, and every value near the middle of two, converts as in the reference") {
    const DataType half = GENERATE(DataType::f16, DataType::bf16);
    std::vector<std::uint16_t> patterns(1U << 16U);
    std::iota(patterns.begin(), patterns.end(), 0);
    const std::vector<double> values = numbers_in(bytes_of(patterns), half);
    std::vector<double> middles;
    for (std::size_t i = 1; i < values.size(); ++i) {
        for (const double nudge : {1 - 1e-6, 1 - 1e-12, 1.0, 1 + 1e-12})
            middles.push_back((values[i - 1] + values[i]) / 2 * nudge);
    }
    Sketch sketch;
    sketch.give(sketch.cast(sketch.tensor({std::ssize(patterns)}, half), DataType::f64));
    const ValueId wide = sketch.tensor({std::ssize(middles)}, DataType::f64);
    sketch.give(sketch.cast(wide, half));
    sketch.give(sketch.cast(sketch.cast(wide, DataType::f32), half));
    const std::vector<Bytes> inputs{bytes_of(patterns), bytes_of(middles)};
    const std::vector<Bytes> expected = run_reference(sketch.graph(), inputs);
    for (const InstructionSet& instruction_set : host_instruction_sets()) {
        CpuProvider provider(instruction_set);
        const std::vector<Bytes> actual = Compiled(provider, sketch.graph()).run(inputs);
        for (std::size_t i = 0; i < actual.size(); ++i)
            check_each_element(actual[i], expected[i], i == 0 ? DataType::f64 : half);
    }
}

TEST_CASE("sums of halves are accumulated in f32") {
    constexpr std::int64_t count = 3000;  // Adding ones in f16 would stall at 2048.
    Sketch sketch;
    const ValueId ones = sketch.tensor({4, count}, DataType::f16);
    sketch.give(sketch.reduce(ones, {1}, Combiner::add));
    sketch.give(sketch.apply(Op::dot, {ones, sketch.transpose(ones, {1, 0})}));
    sketch.give(
        sketch.convolve({sketch.reshape(ones, {4, 1, count}), sketch.reshape(ones, {4, 1, count})}, 1, 0));
    for (const auto& [instruction_set, level] : configurations()) {
        CpuProvider provider(instruction_set);
        for (const Bytes& output : Compiled(provider, sketch.graph(), at_level(level))
                                       .run({bytes_of(std::vector<Half>(4 * count, Half(1)))})) {
            CHECK(numbers_in(output, DataType::f16) == std::vector<double>(output.size() / 2, count));
        }
    }
}

TEST_CASE("sorting is stable in both directions, for every length and with NaN") {
    const DataType type = GENERATE(DataType::boolean, DataType::i8, DataType::bf16, DataType::f32);
    Sketch sketch;
    ValueId x = sketch.tensor({Dim::symbol("length"), 3});
    x = sketch.apply(Op::floor, {sketch.mul(x, sketch.scalar(DataType::f32, 5))});
    x = sketch.cast(type == DataType::f32 ? sketch.apply(Op::sqrt, {x}) : x, type);
    for (const std::int64_t axis : {0, 1}) {
        for (const std::int64_t descending : {0, 1}) {
            for (const ValueId result :
                 sketch.append({.op = Op::sort,
                                .inputs = {x},
                                .attributes = {{"axis", axis}, {"descending", descending}}})) {
                sketch.give(result);
            }
        }
    }
    check_against_reference(
        sketch.graph(),
        {{{"length", 0}}, {{"length", 1}}, {{"length", 2}}, {{"length", 64}}, {{"length", 77}}});
}

TEST_CASE("exp, tanh and erf stay within their stated error of the C library's") {
    using Function = std::tuple<Op, double (*)(double), double>;
    const auto [op, exact, reach] = GENERATE(
        Function{Op::exp, std::exp, 110}, Function{Op::tanh, std::tanh, 12}, Function{Op::erf, std::erf, 6});
    std::vector<float> arguments;
    for (int step = -100'000; step <= 100'000; ++step)
        arguments.push_back(static_cast<float>(reach * step / 100'000));
    for (int exponent = -120; exponent < 128; ++exponent) arguments.push_back(std::ldexp(-1.3F, exponent));
    std::vector<float> expected;
    expected.reserve(arguments.size());
    for (const float x : arguments) expected.push_back(static_cast<float>(exact(x)));

    Sketch sketch;
    sketch.give(sketch.apply(op, {sketch.tensor({std::ssize(arguments)})}));
    for (const InstructionSet& instruction_set : host_instruction_sets()) {
        INFO(info(op).name << " on " << instruction_set.name);
        CpuProvider provider(instruction_set);
        const Bytes actual = Compiled(provider, sketch.graph()).run({bytes_of(arguments)})[0];
        check_each_element(actual, bytes_of(expected), DataType::f32);
        CHECK(numbers_in(actual, DataType::f32).back() == (op == Op::exp ? 0 : -1));
    }
}

TEST_CASE("a NaN anywhere in a row wins its maximum and minimum") {
    constexpr std::int64_t length = 75;
    std::vector<float> rows(length * length, 1);
    for (std::size_t row = 0; row < length; ++row) rows[row * (length + 1)] = static_cast<float>(nan);
    Sketch sketch;
    const ValueId x = sketch.tensor({length, length});
    for (const std::int64_t axis : {0, 1}) {
        for (const Combiner combiner : {Combiner::max, Combiner::min})
            sketch.give(sketch.reduce(x, {axis}, combiner));
    }
    for (const auto& [instruction_set, level] : configurations()) {
        CpuProvider provider(instruction_set);
        for (const Bytes& output :
             Compiled(provider, sketch.graph(), at_level(level)).run({bytes_of(rows)})) {
            CHECK(std::ranges::all_of(numbers_in(output, DataType::f32),
                                      [](double number) { return std::isnan(number); }));
        }
    }
}

TEST_CASE("a sum of millions of elements does not drift") {
    constexpr std::int64_t count = 3'000'005;
    const Bytes tenths = bytes_of(std::vector<float>(count, 0.1F));
    Sketch sketch;
    const Dim rows = Dim::symbol("rows");
    const ValueId x = sketch.tensor({rows, 5});
    sketch.give(sketch.reduce(x, {0, 1}, Combiner::add));
    sketch.give(sketch.reduce(x, {0}, Combiner::add));
    for (const auto& [instruction_set, level] : configurations()) {
        CpuProvider provider(instruction_set);
        const auto sums =
            Compiled(provider, sketch.graph(), at_level(level)).run({tenths}, {{"rows", count / 5}});
        CHECK(std::abs((numbers_in(sums[0], DataType::f32)[0] / (0.1 * count)) - 1) < 1e-5);
        CHECK(std::abs((numbers_in(sums[1], DataType::f32)[4] / (0.02 * count)) - 1) < 1e-5);
    }
}

TEST_CASE("integers and bools reduce and scan exactly, also over nothing") {
    const DataType type = GENERATE(DataType::boolean, DataType::i8, DataType::u32, DataType::i64);
    Sketch sketch;
    const ValueId x = sketch.tensor({3, Dim::symbol("length")}, type);
    for (const Combiner combiner : {Combiner::add, Combiner::mul, Combiner::min, Combiner::max}) {
        sketch.give(sketch.reduce(x, {1}, combiner));
        sketch.give(sketch.apply(Op::scan, {x}, {{"axis", 1}, {"combiner", to_attribute(combiner)}}));
    }
    check_against_reference(sketch.graph(), {{{"length", 0}}, {{"length", 3}}, {{"length", 70}}});
}

}  // namespace backplane::cpu::testing
