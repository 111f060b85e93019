#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

constexpr std::int64_t depth = 288;
constexpr std::int64_t columns = 150;

const std::vector<SymbolValues> row_counts{{{"rows", 1}}, {{"rows", 2}}, {{"rows", 0}}, {{"rows", 37}}};

/// A product of bytes that are all 255 by weights that go from `-largest` to `largest` across the columns.
Graph product_of_extremes(int largest) {
    std::vector<std::int8_t> steps(depth * columns);
    for (int i = 0; std::int8_t& step : steps)
        step = static_cast<std::int8_t>((i++ % columns % ((2 * largest) + 1)) - largest);
    Sketch sketch;
    const ValueId x = sketch.pointwise(Op::bit_or, {sketch.tensor({Dim::symbol("rows"), depth}, DataType::u8),
                                                    sketch.scalar(DataType::u8, 255)});
    const ValueId weights =
        sketch.constant({DataType::i8, {depth, columns}}, copy_to_weight<std::int8_t>(steps));
    sketch.give(sketch.apply(Op::dot, {sketch.cast(x, DataType::i32), sketch.cast(weights, DataType::i32)}));
    return sketch.graph();
}

double relative_error(const Graph& graph, const Compiled& compiled, const std::vector<Bytes>& inputs,
                      const SymbolValues& sizes) {
    const std::vector<double> expected = numbers_in(run_reference(graph, inputs, sizes)[0], DataType::f32);
    const std::vector<double> actual = numbers_in(compiled.run(inputs, sizes)[0], DataType::f32);
    double squared_error = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) squared_error += std::pow(actual[i] - expected[i], 2);
    return std::sqrt(squared_error /
                     std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
}

/// With AVX2's tiles, whatever the host, since their width decides how much padding there is.
double bytes_per_weight(const Graph& graph, Precision precision = Precision::model) {
    InstructionSet tiles = host_instruction_sets().front();
    tiles.machine = {.vector_bytes = 32};
    CpuProvider provider(tiles);
    return static_cast<double>(*Compiled(provider, graph, {.precision = precision}).kernel->memory_use()) /
           (depth * columns);
}

}  // namespace

TEST_CASE("weights of four bits stay so, with their blocks' scales and zero points") {
    const bool is_signed = GENERATE(false, true);
    const Dim rows = GENERATE(Dim(1), Dim::symbol("rows"));
    Sketch sketch;
    const DataType type = is_signed ? DataType::i8 : DataType::u8;
    const ValueId steps =
        sketch.pointwise(Op::shift_right, {sketch.codes(type, {columns, depth}), sketch.scalar(type, 4)});
    const ValueId positions = sketch.iota({1, depth}, 1);
    const ValueId block = sketch.div(positions, sketch.scalar(DataType::i64, 48));
    const auto by_block = [&] {
        return sketch.apply(
            Op::gather, {sketch.weight({columns, depth / 48}), block},
            {{"sources", Integers{0, -1}}, {"shape", Shape{columns, depth}}, {"in_range", 1}});
    };
    const ValueId zero_points = by_block();
    const ValueId shifted = sketch.sub(sketch.cast(steps, DataType::f32), zero_points);
    const ValueId weights = sketch.transpose(sketch.mul(shifted, by_block()), {1, 0});
    sketch.give(sketch.apply(Op::dot, {sketch.tensor({rows, depth}), weights}));
    CHECK(bytes_per_weight(sketch.graph()) < 0.9);
    CHECK(bytes_per_weight(sketch.graph(), Precision::int8) < 0.9);
    check_against_reference(sketch.graph(), rows == 1 ? std::vector<SymbolValues>(1) : row_counts);
}

TEST_CASE("weights of one or two bytes stay so") {
    const DataType type = GENERATE(DataType::i8, DataType::u8, DataType::f16, DataType::bf16);
    // Scales for rows are not shared along the depth, so such weights are expanded once.
    const bool by_column = GENERATE(true, false);
    Sketch sketch;
    const ValueId stored = is_integer(type) ? sketch.codes(type, {depth, columns})
                                            : sketch.cast(sketch.weight({depth, columns}), type);
    const ValueId wide = sketch.cast(stored, DataType::f32);
    const ValueId weights = sketch.mul(wide, sketch.weight(by_column ? Shape{columns} : Shape{depth, 1}));
    sketch.give(sketch.apply(Op::dot, {sketch.tensor({Dim::symbol("rows"), depth}), weights}));
    if (by_column) CHECK(bytes_per_weight(sketch.graph()) < 1.4 * static_cast<double>(size_of(type)));
    check_against_reference(sketch.graph(), row_counts);
}

TEST_CASE("products of integers are exact, whether or not their terms fit 16 bits") {
    const auto [type, length] = GENERATE(table<DataType, std::int64_t>({{DataType::u8, depth},
                                                                        {DataType::i8, depth},
                                                                        {DataType::u8, 6},
                                                                        {DataType::u8, 131},
                                                                        {DataType::i16, 64},
                                                                        {DataType::u16, 64}}));
    Sketch sketch;
    const ValueId x =
        sketch.add(sketch.tensor({Dim::symbol("rows"), length}, type), sketch.codes(type, {length}));
    const ValueId left = sketch.centred(x, sketch.codes(type, {}));
    const ValueId steps = sketch.codes(type, {length, columns});
    sketch.give(sketch.apply(Op::dot, {left, sketch.centred(steps, sketch.codes(type, {columns}))}));
    sketch.give(sketch.apply(Op::dot, {sketch.cast(x, DataType::i32), sketch.cast(steps, DataType::i32)}));
    check_against_reference(sketch.graph(), row_counts);
}

TEST_CASE("convolutions of bytes are exact") {
    const auto [channels, groups] = GENERATE(table<int, int>({{10, 1}, {12, 1}, {3, 1}, {8, 2}}));
    const int unused_bits = GENERATE(0, 1);
    Sketch sketch;
    const ValueId image = sketch.add(sketch.tensor({2, channels, 7, 9}, DataType::u8),
                                     sketch.codes(DataType::u8, {channels, 7, 9}));
    const ValueId steps = sketch.codes(DataType::i8, {18, channels / groups, 3, 3});
    const ValueId filter = sketch.cast(
        sketch.pointwise(Op::shift_right, {steps, sketch.scalar(DataType::i8, unused_bits)}), DataType::i32);
    sketch.give(
        sketch.convolve({sketch.centred(image, sketch.scalar(DataType::u8, 131)), filter}, 2, 1, groups));
    check_against_reference(sketch.graph());
}

TEST_CASE("a border counts as zero, even if the zero point is outside the range of the pixels") {
    const auto [type, least, zero_point] =
        GENERATE(table<DataType, int, int>({{DataType::i8, 0, -5}, {DataType::u8, 20, 3}}));
    Sketch sketch;
    const ValueId pixels = sketch.add(sketch.tensor({1, 8, 5, 5}, type), sketch.codes(type, {8, 5, 5}));
    const ValueId image = sketch.pointwise(Op::max, {pixels, sketch.scalar(type, least)});
    const ValueId filter = sketch.pointwise(
        Op::shift_right, {sketch.codes(DataType::i8, {8, 8, 3, 3}), sketch.scalar(DataType::i8, 1)});
    sketch.give(sketch.convolve(
        {sketch.centred(image, sketch.scalar(type, zero_point)), sketch.cast(filter, DataType::i32)}, 1, 1));
    check_against_reference(sketch.graph());
}

TEST_CASE("a lower precision shrinks large weights, and errs as its format does") {
    // The error of a sum of random terms is about that of one term.
    const auto [precision, bytes, step] = GENERATE(table<Precision, double, double>(
        {{Precision::fp16, 2, 0x1p-11}, {Precision::bf16, 2, 0x1p-8}, {Precision::int8, 1, 1.0 / 127}}));
    Sketch sketch;
    const ValueId x = sketch.tensor({Dim::symbol("rows"), depth});
    sketch.give(sketch.apply(Op::dot, {x, sketch.weight({depth, columns})}));
    CHECK(bytes_per_weight(sketch.graph(), precision) < 1.4 * bytes);

    const SymbolValues sizes{{"rows", 9}};
    std::vector<Bytes> inputs = random_inputs(sketch.graph(), sizes);
    std::ranges::fill(std::span(inputs[0]).first(depth * sizeof(float)), std::byte{0});
    for (const InstructionSet& instruction_set : host_instruction_sets()) {
        CpuProvider provider(instruction_set);
        const Compiled compiled(provider, sketch.graph(), {.precision = precision});
        const double error = relative_error(sketch.graph(), compiled, inputs, sizes);
        CHECK((error > step / 10 && error < step * 1.5));
    }
}

TEST_CASE("precision int8 reaches convolutions where bytes have an instruction") {
    Sketch sketch;
    const ValueId image = sketch.tensor({Dim::symbol("images"), 32, 6, 7});
    sketch.give(sketch.convolve({image, sketch.weight({60, 32, 3, 3}), sketch.weight({60})}, 1, 1));
    const SymbolValues sizes{{"images", 2}};
    for (const auto& [instruction_set, level] : std::span(configurations()).last(2)) {
        CpuProvider provider(instruction_set);
        const Compiled compiled(provider, sketch.graph(), {.precision = Precision::int8});
        const double error =
            relative_error(sketch.graph(), compiled, random_inputs(sketch.graph(), sizes), sizes);
        CHECK((error > 1e-3 && error < 1.5 / 127));
    }
}

TEST_CASE("products of bytes do not saturate, on either side of the range in which x86 sums pairs") {
    check_against_reference(product_of_extremes(GENERATE(64, 65)), row_counts);
}

TEST_CASE("a saved kernel that relies on small weights refuses larger ones") {
    InstructionSet small_bytes = host_instruction_sets().front();
    small_bytes.machine = {.byte_products = codegen::ir::ByteSigns::unsigned_by_small};
    CpuProvider provider(small_bytes);
    const Bytes saved = Compiled(provider, product_of_extremes(60)).kernel->serialize();
    CHECK(provider.deserialize(saved, product_of_extremes(64), {}, {}) != nullptr);
    CHECK_THROWS_WITH(provider.deserialize(saved, product_of_extremes(65), {}, {}),
                      "the kernel is for weights of a narrower range");
}

}  // namespace backplane::cpu::testing
