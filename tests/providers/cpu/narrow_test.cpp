#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

constexpr std::int64_t depth = 288;
constexpr std::int64_t columns = 150;

const std::vector<SymbolValues> row_counts{{{"rows", 1}}, {{"rows", 2}}, {{"rows", 0}}, {{"rows", 37}}};

/// Random bytes.
ValueId codes(Sketch& sketch, DataType type, const Shape& shape) {
    std::vector<std::uint8_t> bytes(TensorType{type, shape}.byte_size().offset());
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(sketch.random());
    return sketch.constant({type, shape}, copy_to_weight<std::uint8_t>(bytes));
}

ValueId centred(Sketch& sketch, ValueId x, ValueId zero_point) {
    const ValueId wide = sketch.cast(x, DataType::i32);
    return sketch.sub(wide, sketch.cast(zero_point, DataType::i32));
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
        sketch.pointwise(Op::shift_right, {codes(sketch, type, {columns, depth}), sketch.scalar(type, 4)});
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
    const ValueId stored = is_integer(type) ? codes(sketch, type, {depth, columns})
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
        sketch.add(sketch.tensor({Dim::symbol("rows"), length}, type), codes(sketch, type, {length}));
    const ValueId left = centred(sketch, x, codes(sketch, type, {}));
    const ValueId steps = codes(sketch, type, {length, columns});
    sketch.give(sketch.apply(Op::dot, {left, centred(sketch, steps, codes(sketch, type, {columns}))}));
    sketch.give(sketch.apply(Op::dot, {sketch.cast(x, DataType::i32), sketch.cast(steps, DataType::i32)}));
    check_against_reference(sketch.graph(), row_counts);
}

TEST_CASE("convolutions of bytes are exact") {
    const auto [channels, groups] = GENERATE(table<int, int>({{10, 1}, {3, 1}, {8, 2}}));
    Sketch sketch;
    const ValueId image = sketch.add(sketch.tensor({2, channels, 7, 9}, DataType::u8),
                                     codes(sketch, DataType::u8, {channels, 7, 9}));
    const ValueId filter =
        sketch.cast(codes(sketch, DataType::i8, {18, channels / groups, 3, 3}), DataType::i32);
    sketch.give(
        sketch.convolve({centred(sketch, image, sketch.scalar(DataType::u8, 131)), filter}, 2, 1, groups));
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
    const std::vector<double> expected =
        numbers_in(run_reference(sketch.graph(), inputs, sizes)[0], DataType::f32);
    for (const InstructionSet& instruction_set : host_instruction_sets()) {
        CpuProvider provider(instruction_set);
        const Compiled compiled(provider, sketch.graph(), {.precision = precision});
        const std::vector<double> actual = numbers_in(compiled.run(inputs, sizes)[0], DataType::f32);
        double squared_error = 0;
        for (std::size_t i = 0; i < expected.size(); ++i)
            squared_error += std::pow(actual[i] - expected[i], 2);
        const double error = std::sqrt(
            squared_error / std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0));
        CHECK((error > step / 10 && error < step * 1.5));
    }
}

}  // namespace backplane::cpu::testing
