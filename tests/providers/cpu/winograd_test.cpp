#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

/// A convolution with a bias, a residual and an activation, between two that choose its layouts.
void add_block(Sketch& sketch, const Shape& plane, std::int64_t channels, std::int64_t padding) {
    const ValueId image = sketch.tensor({plane[0], 3, plane[1], plane[2]});
    const ValueId features = sketch.convolve({image, sketch.weight({channels, 3, 1, 1})}, 1, 0);
    const ValueId sums = sketch.convolve(
        {features, sketch.weight({channels + 5, channels, 3, 3}), sketch.weight({channels + 5})}, 1, padding);
    const ValueId result = sketch.apply(Op::relu, {sketch.add(sums, sketch.tensor(sketch.shape(sums)))});
    sketch.give(sketch.convolve({result, sketch.weight({4, channels + 5, 1, 1})}, 1, 0));
}

}  // namespace

TEST_CASE("each size of Winograd tile is right, also where tiles overhang the image") {
    const auto [side, channels, transform] = GENERATE(table<int, int, std::string>(
        {{7, 250, "4x4 to 2x2"}, {14, 90, "5x5 to 3x3"}, {23, 45, "6x6 to 4x4"}}));
    Sketch sketch;
    add_block(sketch, {1, side, side}, channels, 1);
    CHECK_THAT(steps_of(sketch.graph()), ContainsSubstring(transform));
    check_against_reference(sketch.graph());
}

TEST_CASE("Winograd's convolution serves any image and padding, whole or in strips") {
    const std::int64_t padding = GENERATE(0, 1, 3);
    Sketch sketch;
    add_block(sketch, {Dim::symbol("batch"), Dim::symbol("height") + 3, Dim::symbol("width") + 3}, 35,
              padding);
    std::vector<Configuration> ways(2, {host_instruction_sets().front(), 2});
    ways[0].instruction_set.machine.private_cache_bytes = 16 << 10;
    ways[1].instruction_set.machine.private_cache_bytes = 200 << 10;
    CHECK_THAT(steps_of(sketch.graph(), ways[0]),
               ContainsSubstring("Winograd") && !ContainsSubstring("strips"));
    CHECK_THAT(steps_of(sketch.graph(), ways[1]),
               ContainsSubstring("Winograd") && ContainsSubstring("strips"));
    check_against_reference(sketch.graph(),
                            {{{"batch", 1}, {"height", 0}, {"width", 0}},
                             {{"batch", 0}, {"height", 2}, {"width", 2}},
                             {{"batch", 3}, {"height", 10}, {"width", 15}}},
                            ways);
}

TEST_CASE("Winograd's convolution reads an input and writes an output in their own layout") {
    Sketch sketch;
    sketch.give(sketch.convolve({sketch.tensor({2, 48, 18, 13}), sketch.weight({50, 48, 3, 3})}, 1, 1));
    CHECK_THAT(steps_of(sketch.graph()), ContainsSubstring("Winograd"));
    check_against_reference(sketch.graph());
}

TEST_CASE("without Winograd's algorithm, an infinity reaches only the windows that hold it") {
    constexpr std::size_t channels = 48;
    constexpr std::size_t side = 16;
    Sketch sketch;
    sketch.give(sketch.convolve(
        {sketch.tensor({1, channels, side, side}), sketch.weight({channels, channels, 3, 3})}, 1, 1));
    std::vector<float> image(channels * side * side, 1);
    image[(5 * side) + 5] = std::numeric_limits<float>::infinity();
    const auto count_spoilt = [&](const char* choice) {
        CpuProvider provider;
        const Compiled compiled(provider, sketch.graph(), {.provider_options = {{"winograd", choice}}});
        return std::ranges::count_if(numbers_in(compiled.run({bytes_of(image)})[0], DataType::f32),
                                     [](double x) { return !std::isfinite(x); });
    };
    CHECK(count_spoilt("off") == 9 * channels);
    CHECK(count_spoilt("on") >= count_spoilt("off"));
    CHECK_THROWS_WITH(count_spoilt("no"), "option 'winograd' is 'no', not 'on' or 'off'");
}

}  // namespace backplane::cpu::testing
