#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/interpreter/running.hpp"

namespace backplane::testing {
namespace {

using enum DataType;

Tensor two_by_three(DataType type = f32) {
    return tensor(type, {2, 3}, {1, 2, 3, 4, 5, 6});
}

Tensor reduce(const Tensor& x, Integers axes, Combiner combiner) {
    return compute(Op::reduce, {x}, {{"axes", std::move(axes)}, {"combiner", to_attribute(combiner)}});
}

Tensor gather(const std::vector<Tensor>& operands, Integers sources, Shape shape, std::int64_t in_range = 0) {
    return compute(Op::gather, operands,
                   {{"sources", std::move(sources)}, {"shape", std::move(shape)}, {"in_range", in_range}});
}

TEST_CASE("iota and dim follow the symbols") {
    Graph graph;
    GraphBuilder builder(graph);
    const Dim n = Dim::symbol("n");
    graph.outputs = {builder.iota({2, n}, 0), builder.iota({2, n}, 1), builder.dim((n * n) + 1)};
    const std::vector<Tensor> outputs = run(graph, {}, {{"n", 3}});
    CHECK(outputs[0].numbers() == Numbers{0, 0, 0, 1, 1, 1});
    CHECK(outputs[1].numbers() == Numbers{0, 1, 2, 0, 1, 2});
    CHECK(outputs[2].numbers() == Numbers{10});
}

TEST_CASE("movement puts elements of every size in their places") {
    for (const DataType type : {u8, f16, i32, f64}) {
        CAPTURE(type);
        const Tensor x = two_by_three(type);
        CHECK(compute(Op::transpose, {x}, {{"order", Integers{1, 0}}}).numbers() ==
              Numbers{1, 4, 2, 5, 3, 6});
        CHECK(compute(Op::broadcast, {tensor(type, {2, 1}, {1, 2})}, {{"shape", Shape{2, 2}}}).numbers() ==
              Numbers{1, 1, 2, 2});
        CHECK(compute(Op::slice, {x},
                      {{"starts", Shape{1, 2}}, {"steps", Integers{-1, -2}}, {"shape", Shape{2, 2}}})
                  .numbers() == Numbers{6, 4, 3, 1});
        CHECK(compute(Op::pad, {x, tensor(type, {}, {9})}, {{"low", Shape{1, 0}}, {"high", Shape{0, 1}}})
                  .numbers() == Numbers{9, 9, 9, 9, 1, 2, 3, 9, 4, 5, 6, 9});
        CHECK(compute(Op::concat, {tensor(type, {2, 1}, {7, 8}), tensor(type, {2, 0}, {}), x},
                      {{"axis", std::int64_t{1}}})
                  .numbers() == Numbers{7, 1, 2, 3, 8, 4, 5, 6});
    }
}

TEST_CASE("axis i of a transpose is axis order[i] of its operand") {
    const Tensor found = compute(Op::transpose, {tensor(i8, {2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7})},
                                 {{"order", Integers{2, 0, 1}}});
    CHECK(found.numbers() == Numbers{0, 2, 4, 6, 1, 3, 5, 7});
}

TEST_CASE("a slice of one element may have any step") {
    const Integers steps{std::numeric_limits<std::int64_t>::max(), 1};
    CHECK(compute(Op::slice, {two_by_three()},
                  {{"starts", Shape{1, 0}}, {"steps", steps}, {"shape", Shape{1, 3}}})
              .numbers() == Numbers{4, 5, 6});
}

TEST_CASE("gather mixes indexed axes with direct ones") {
    const Tensor x = two_by_three();
    CHECK(gather({x, tensor(i64, {1, 2}, {-1, 0})}, {0, -1}, {2, 2}).numbers() == Numbers{3, 1, 6, 4});
    CHECK(gather({x, list(i64, {1, 0}), list(i64, {1, -3})}, {-1, -1}, {2}).numbers() == Numbers{5, 1});
    CHECK(gather({x}, {0, 0}, {2}).numbers() == Numbers{1, 5});
}

TEST_CASE("an index out of range names the user's node") {
    const Tensor x = list(f32, {1, 2, 3});
    CHECK_THROWS_WITH(gather({x, list(i64, {3})}, {-1}, {1}),
                      "node 'the_node' (Op): index 3 is out of range for axis 0, whose size is 3");
    CHECK_THROWS_AS(gather({x, list(i64, {-4})}, {-1}, {1}), Error);
    CHECK_THROWS_AS(gather({x, list(i64, {-1e19})}, {-1}, {1}), Error);
    CHECK_THROWS_AS(gather({x, list(i64, {-1})}, {-1}, {1}, 1), Error);
    CHECK_THROWS_AS(gather({list(f32, {}), list(i64, {0})}, {-1}, {1}), Error);
    CHECK_THROWS_AS(compute(Op::scatter, {list(f32, {}), list(f32, {1}), list(i64, {0})},
                            {{"sources", Integers{-1}}, {"combiner", "add"}}),
                    Error);
}

TEST_CASE("scatter combines repeated indices, and the last replacement stays") {
    const auto scatter = [](Combiner combiner) {
        return compute(Op::scatter, {list(i32, {2, 3, 4}), list(i32, {5, 7, 1}), list(i64, {0, -1, 0})},
                       {{"sources", Integers{-1}}, {"combiner", to_attribute(combiner)}})
            .numbers();
    };
    CHECK(scatter(Combiner::add) == Numbers{8, 3, 11});
    CHECK(scatter(Combiner::mul) == Numbers{10, 3, 28});
    CHECK(scatter(Combiner::min) == Numbers{1, 3, 4});
    CHECK(scatter(Combiner::max) == Numbers{5, 3, 7});
    CHECK(scatter(Combiner::replace) == Numbers{1, 3, 7});
}

TEST_CASE("reduce combines along its axes") {
    CHECK(reduce(two_by_three(), {0}, Combiner::add).numbers() == Numbers{5, 7, 9});
    CHECK(reduce(two_by_three(), {1}, Combiner::mul).numbers() == Numbers{6, 120});
    CHECK(reduce(two_by_three(u8), {1, 0}, Combiner::mul).numbers() == Numbers{720 % 256});
    CHECK(exactly(reduce(list(f32, {1, not_a_number, 2}), {0}, Combiner::max)) == "[nan]");
    CHECK(reduce(list(boolean, Numbers(256, 1)), {0}, Combiner::add).numbers() == Numbers{1});
    CHECK(reduce(list(boolean, {1, 0}), {0}, Combiner::mul).numbers() == Numbers{0});
}

TEST_CASE("sums do not stall at a narrow float's precision") {
    const Tensor ones = tensor(f16, {1, 4096}, Numbers(4096, 1));
    CHECK(reduce(ones, {1}, Combiner::add).numbers() == Numbers{4096});
    CHECK(compute(Op::dot, {ones, tensor(f16, {4096, 1}, Numbers(4096, 1))}).numbers() == Numbers{4096});
}

TEST_CASE("no elements give the combiner's identity") {
    const auto identities = [](DataType type) {
        Numbers found;
        for (const Combiner combiner : {Combiner::add, Combiner::mul, Combiner::min, Combiner::max}) {
            found.push_back(reduce(list(type, {}), {0}, combiner).numbers().at(0));
        }
        return found;
    };
    CHECK(identities(f16) == Numbers{0, 1, infinity, -infinity});
    CHECK(identities(i8) == Numbers{0, 1, 127, -128});
    CHECK(identities(u16) == Numbers{0, 1, 65535, 0});
    CHECK(identities(boolean) == Numbers{0, 1, 1, 0});
    CHECK(compute(Op::dot, {tensor(f32, {2, 0}, {}), tensor(f32, {0, 1}, {})}).numbers() == Numbers{0, 0});
    CHECK(compute(Op::softmax, {tensor(f32, {2, 0}, {})}, {{"axis", std::int64_t{1}}}).bytes.empty());
}

TEST_CASE("scan runs along one axis") {
    const auto scan = [](std::int64_t axis, const char* combiner) {
        return compute(Op::scan, {two_by_three()}, {{"axis", axis}, {"combiner", combiner}}).numbers();
    };
    CHECK(scan(1, "add") == Numbers{1, 3, 6, 4, 9, 15});
    CHECK(scan(0, "mul") == Numbers{1, 2, 3, 4, 10, 18});
}

TEST_CASE("sort is stable in both directions, with NaN greatest") {
    const Tensor x = tensor(f32, {5, 1}, {2, not_a_number, infinity, 2, -1});
    const auto sort = [&](std::int64_t descending) {
        return run(graph_of(Op::sort, {x}, {{"axis", std::int64_t{0}}, {"descending", descending}}), {x});
    };
    CHECK(exactly(sort(0)[0]) == "[-1, 2, 2, inf, nan]");
    CHECK(sort(0)[1].numbers() == Numbers{4, 0, 3, 2, 1});
    CHECK(sort(1)[1].numbers() == Numbers{1, 2, 0, 3, 4});
}

TEST_CASE("dot multiplies batches by their own matrix or by a shared one") {
    CHECK(compute(Op::dot, {two_by_three(i32), tensor(i32, {3, 2}, {1, 0, 0, -1, 2, 1})}).numbers() ==
          Numbers{7, 1, 16, 1});
    const Tensor rows = tensor(f32, {2, 1, 2}, {1, 2, 3, 4});
    CHECK(compute(Op::dot, {rows, tensor(f32, {2, 1}, {10, 1})}).numbers() == Numbers{12, 34});
    CHECK(compute(Op::dot, {rows, tensor(f32, {2, 2, 1}, {10, 1, 1, 10})}).numbers() == Numbers{12, 43});
}

TEST_CASE("dot keeps tall batches apart") {
    Numbers expected(70, 2);
    expected.resize(140, 3);
    CHECK(compute(Op::dot, {tensor(f32, {2, 70, 1}, Numbers(140, 1)), tensor(f32, {2, 1, 1}, {2, 3})})
              .numbers() == expected);
}

TEST_CASE("convolution correlates with padding, strides, dilations and groups") {
    const Tensor image = tensor(f32, {1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
    const Tensor filter = tensor(f32, {1, 1, 2, 2}, {1, 10, 100, 1000});
    const Attributes whole{{"groups", std::int64_t{1}}};
    CHECK(compute(Op::convolution, {image, filter}, sliding(2, 1, 1, 0, 0, whole)).numbers() ==
          Numbers{5421, 6532, 8754, 9865});
    CHECK(compute(Op::convolution, {image, filter}, sliding(2, 2, 1, 1, 0, whole)).numbers() ==
          Numbers{1000, 3200, 7040, 9865});
    CHECK(compute(Op::convolution, {image, filter}, sliding(2, 1, 2, 0, 0, whole)).numbers() ==
          Numbers{9731});
    CHECK(compute(Op::convolution,
                  {tensor(i32, {1, 4, 1}, {1, 2, 3, 4}), tensor(i32, {2, 2, 1}, {1, 10, -1, -10}),
                   list(i32, {100, 0})},
                  sliding(1, 1, 1, 0, 0, {{"groups", std::int64_t{2}}}))
              .numbers() == Numbers{121, -43});
}

TEST_CASE("padding never wins a max pool") {
    CHECK(compute(Op::max_pool, {tensor(i8, {1, 1, 3}, {-5, -7, -6})},
                  sliding(1, 1, 1, 2, 1, {{"window", Integers{2}}}))
              .numbers() == Numbers{-128, -5, -5, -6, -6});
}

TEST_CASE("an average counts only the padding that it is told to") {
    const auto average = [](std::int64_t low, std::int64_t high) {
        const Attributes pool{
            {"window", Integers{3}}, {"counted_low", Shape{low}}, {"counted_high", Shape{high}}};
        return compute(Op::average_pool, {tensor(f32, {1, 1, 2}, {6, 12})}, sliding(1, 1, 1, 1, 2, pool))
            .numbers();
    };
    CHECK(average(0, 0) == Numbers{9, 9, 12});
    CHECK(average(1, 1) == Numbers{6, 6, 6});
    CHECK(average(1, 2) == Numbers{6, 6, 4});
}

}  // namespace
}  // namespace backplane::testing
