#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {

TEST_CASE("matrix products are right at every edge of a tile") {
    const auto [rows, depth, columns] = GENERATE(table<int, int, int>({{1, 32, 10},
                                                                       {2, 7, 100},
                                                                       {6, 1, 16},
                                                                       {13, 9, 17},
                                                                       {49, 40, 130},
                                                                       {400, 5, 4},
                                                                       {5, 33, 1},
                                                                       {3, 0, 20},
                                                                       {7, 301, 20},
                                                                       {1, 603, 70},
                                                                       {8, 40, 300},
                                                                       {128, 530, 33}}));
    Sketch sketch;
    const ValueId x = sketch.tensor({rows, depth});
    sketch.give(sketch.apply(
        Op::relu,
        {sketch.add(sketch.apply(Op::dot, {x, sketch.weight({depth, columns})}), sketch.weight({columns}))}));
    sketch.give(sketch.apply(Op::dot, {x, sketch.tensor({depth, columns})}));
    check_against_reference(sketch.graph());
}

TEST_CASE("one compiled product serves every size of every dimension") {
    const Dim batch = Dim::symbol("batch");
    const Dim m = Dim::symbol("m");
    const Dim k = Dim::symbol("k");
    const Dim n = Dim::symbol("n");
    Sketch sketch;
    const ValueId left = sketch.transpose(sketch.tensor({batch, k, m}), {0, 2, 1});
    sketch.give(sketch.apply(Op::dot, {left, sketch.transpose(sketch.tensor({batch, n, k}), {0, 2, 1})}));
    std::vector<SymbolValues> sizes;
    for (const auto& [batches, rows, depth, columns] : std::vector<std::array<int, 4>>{{1, 1, 1, 1},
                                                                                       {2, 7, 5, 33},
                                                                                       {3, 250, 18, 70},
                                                                                       {1, 9, 259, 5},
                                                                                       {0, 2, 2, 2},
                                                                                       {2, 0, 2, 2},
                                                                                       {2, 3, 0, 2},
                                                                                       {1, 2, 2, 0}}) {
        sizes.push_back({{"batch", batches}, {"m", rows}, {"k", depth}, {"n", columns}});
    }
    check_against_reference(sketch.graph(), sizes);
}

TEST_CASE("integer and double products are computed too") {
    const DataType type = GENERATE(DataType::i32, DataType::f64);
    Sketch sketch;
    sketch.give(sketch.apply(Op::dot, {sketch.tensor({2, 5, 19}, type), sketch.tensor({2, 19, 11}, type)}));
    check_against_reference(sketch.graph());
}

TEST_CASE("convolutions are right for every kind of window") {
    // Channels, outputs, window, stride, padding, groups, dilation.
    const auto [channels, outputs, window, stride, padding, groups, dilation] =
        GENERATE(table<int, int, int, int, int, int, int>({{3, 20, 7, 2, 3, 1, 1},
                                                           {16, 16, 3, 1, 1, 1, 1},
                                                           {9, 5, 1, 2, 0, 1, 1},
                                                           {8, 12, 3, 1, 2, 4, 2},
                                                           {24, 24, 3, 2, 1, 24, 1},
                                                           {4, 8, 2, 1, 0, 4, 1},
                                                           {6, 1, 3, 1, 1, 1, 1},
                                                           {45, 6, 3, 1, 1, 1, 1}}));
    Sketch sketch;
    const ValueId image = sketch.tensor({Dim::symbol("batch"), 5, 11, Dim::symbol("width")});
    // The first convolution leaves its result channels-last, and the second reads it so.
    const ValueId features =
        sketch.apply(Op::tanh, {sketch.convolve({image, sketch.weight({channels, 5, 1, 1})}, 1, 0)});
    const ValueId filter = sketch.weight({outputs, channels / groups, window, window});
    sketch.give(
        sketch.convolve({features, filter, sketch.weight({outputs})}, stride, padding, groups, dilation));
    check_against_reference(sketch.graph(), {{{"batch", 1}, {"width", 3}}, {{"batch", 2}, {"width", 21}}});
}

TEST_CASE("convolutions take one or three spatial axes, and a filter that is an input") {
    Sketch sketch;
    sketch.give(sketch.convolve({sketch.tensor({2, 3, 40}), sketch.tensor({7, 3, 5})}, 2, 1));
    sketch.give(sketch.convolve({sketch.tensor({1, 2, 4, 5, 6}), sketch.weight({9, 2, 2, 2, 2})}, 1, 1));
    check_against_reference(sketch.graph());
}

}  // namespace backplane::cpu::testing
