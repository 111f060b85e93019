#include <random>

#include <catch2/catch_test_macros.hpp>

#include "core/passes/inspecting.hpp"
#include "passes/folding_builder.hpp"
#include "passes/passes.hpp"

namespace backplane::testing {
namespace {

using enum DataType;

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

struct Folding {
    Graph graph;
    core::FoldingBuilder builder{graph};

    ValueId input(Shape shape, DataType type = f32) { return builder.input("", {type, std::move(shape)}); }
    ValueId constant(const Tensor& tensor) { return add_constant(builder, tensor); }
    ValueId dims(const Shape& values) {
        return builder.apply(Op::dim, {}, {{"shape", Shape{std::ssize(values)}}, {"values", values}});
    }
    ValueId gather(ValueId data, ValueId indices) {
        return builder.apply(
            Op::gather, {data, indices},
            {{"sources", Integers{-1}}, {"shape", builder.shape(indices)}, {"in_range", std::int64_t{0}}});
    }
    /// What is left to do at run time.
    std::string work_for(ValueId value) {
        graph.outputs = {value};
        return work_of(core::remove_dead_nodes(graph));
    }
    Numbers known(ValueId value) {
        const Weight elements = builder.known_constant(value);
        REQUIRE(elements != nullptr);
        return Tensor{builder.type(value), {elements->bytes().begin(), elements->bytes().end()}}.numbers();
    }
};

TEST_CASE_METHOD(Folding, "work on constants is done at once") {
    const ValueId y =
        builder.apply(Op::relu, {builder.mul(constant(list(f32, {1, -2})), builder.scalar(f32, 3))});
    CHECK(work_for(y).empty());
    CHECK(known(y) == Numbers{3, 0});
}

TEST_CASE_METHOD(Folding, "views of a large weight leave it where it is") {
    const ValueId weight = constant(small_numbers(f32, {40, 50}, 1));
    const Weight elements = builder.known_constant(weight);
    CHECK(builder.known_constant(builder.reshape(weight, {2000})) == elements);
    CHECK(work_for(builder.transpose(weight, {1, 0})) == "transpose");
    CHECK(work_for(builder.slice(weight, {0, 0}, {1, 1}, {20, 50})) == "slice");
    CHECK(work_for(builder.slice(weight, {0, 0}, {1, 1}, {1, 50})).empty());
    CHECK(work_for(builder.mul(weight, builder.scalar(f32, 2))).empty());
}

TEST_CASE_METHOD(Folding, "nothing is expanded far beyond what it is made from") {
    const ValueId vast = builder.broadcast(builder.scalar(f32, 1), {1 << 20, 1 << 20});
    CHECK(work_for(builder.add(vast, vast)) == "broadcast");
    CHECK(work_for(builder.reduce(vast, {0, 1}, Combiner::add)) == "broadcast reduce");
    CHECK_THROWS_AS(builder.known_constant(vast), Error);
    const ValueId column = constant(small_numbers(f32, {100, 1}, 1));
    CHECK(work_for(builder.apply(Op::dot, {column, builder.reshape(column, {1, 100})})) == "dot");
}

TEST_CASE_METHOD(Folding, "what stays a node is still known when asked for") {
    const ValueId odd = builder.add(builder.mul(builder.iota({3}, 0), builder.dim(2)), builder.dim(1));
    CHECK(work_for(odd) == "iota broadcast mul broadcast add");
    CHECK(builder.known_dims(odd) == Shape{1, 3, 5});
    CHECK(builder.known_dims(builder.mul(odd, builder.dim(n))) == Shape{n, 3 * n, 5 * n});
    CHECK(known(builder.cast(builder.iota({1000}, 0), f32)).back() == 999);
    CHECK(builder.known_constant(builder.iota({n}, 0)) == nullptr);
    CHECK_FALSE(builder.known_dims(builder.scalar(f32, 1)));
    CHECK_FALSE(builder.known_dims(constant(integer_list({-1}, u64))));
}

TEST_CASE_METHOD(Folding, "a constant index out of range is left for the run to report") {
    const ValueId y = gather(constant(list(f32, {1, 2})), constant(list(i64, {2})));
    CHECK(work_for(y) == "gather");
    CHECK_THROWS_AS(run(graph, {}), Error);
}

TEST_CASE_METHOD(Folding, "shape arithmetic becomes expressions") {
    const ValueId shape = dims({n, m, 384});
    const ValueId heads = builder.div(gather(shape, constant(list(i64, {-1}))), builder.dim(12));
    const ValueId rows = builder.reduce(builder.slice(shape, {0}, {1}, {2}), {0}, Combiner::mul);
    const ValueId target = builder.cast(builder.cast(builder.concat({rows, heads}, 0), i32), i64);
    CHECK(builder.known_dims(target) == Shape{n * m, 32});
    CHECK(work_for(target) == "dim");
    CHECK(work_for(heads).empty());
}

TEST_CASE_METHOD(Folding, "the way PyTorch exports expand folds because symbols are never negative") {
    const ValueId shape = dims({n, -1, m});
    const ValueId ones = builder.broadcast(builder.dim(1), {3});
    const ValueId kept = builder.compare(Comparison::equal, shape, builder.mul(ones, builder.dim(-1)));
    CHECK(builder.known_dims(builder.select(kept, ones, shape)) == Shape{n, 1, m});
}

TEST_CASE_METHOD(Folding, "what depends on a symbol's value is not guessed") {
    CHECK_FALSE(builder.known_dims(builder.compare(Comparison::equal, builder.dim(n), builder.dim(1))));
    CHECK_FALSE(builder.known_dims(builder.div(builder.dim(n - 5), builder.dim(2))));
    CHECK_FALSE(builder.known_dims(builder.cast(builder.dim(n), i8)));
    CHECK_FALSE(builder.known_dims(builder.cast(builder.dim(n), boolean)));
    CHECK_FALSE(builder.known_dims(gather(dims({n, m}), dims({n}))));
}

TEST_CASE_METHOD(Folding, "a fold that needs a nonzero divisor or a small value says so") {
    graph.outputs = {builder.div(builder.dim(n * m), builder.dim(m)), builder.cast(builder.dim(n), i32)};
    CHECK(builder.known_dims(graph.outputs[0]) == Shape{n});
    CHECK(run(graph, {}, {{"n", 3}, {"m", 1}})[1].numbers() == Numbers{3});
    CHECK_THROWS_AS(run(graph, {}, {{"n", 3}, {"m", 0}}), Error);
    CHECK_THROWS_AS(run(graph, {}, {{"n", std::int64_t{1} << 31}, {"m", 1}}), Error);
}

TEST_CASE_METHOD(Folding, "expressions stop growing before they explode") {
    ValueId x = builder.dim(n + m);
    for (int i = 0; i < 40; ++i) x = builder.mul(x, x);
    CHECK_FALSE(builder.known_dims(x));
}

TEST_CASE_METHOD(Folding, "a value needs a run if it reads the elements of an input, but not its shape") {
    const ValueId x = input({n}, i64);
    const ValueId shape = builder.dim(builder.shape(x)[0]);
    CHECK(builder.needs_a_run(x));
    CHECK(builder.needs_a_run(builder.mul(x, shape)));
    CHECK_FALSE(builder.needs_a_run(builder.add(builder.iota({n}, 0), shape)));
}

TEST_CASE_METHOD(Folding, "chains of views collapse") {
    const ValueId x = input({2, 3, 4});
    CHECK(builder.reshape(builder.reshape(x, {24}), {2, 3, 4}) == x);
    CHECK(builder.transpose(builder.transpose(x, {1, 2, 0}), {2, 0, 1}) == x);
    CHECK(builder.transpose(builder.transpose(x, {1, 0, 2}), {0, 2, 1}) == builder.transpose(x, {1, 2, 0}));
    CHECK(builder.concat({input({0, 3, 4}), x}, 0) == x);
    CHECK(work_for(builder.broadcast(builder.broadcast(input({1, 1}), {1, n}), {m, n})) == "broadcast");
    CHECK(work_for(builder.slice(x, {1, 0, 0}, {-1, 1, 1}, {2, 3, 4})) == "slice");
}

TEST_CASE_METHOD(Folding, "pointwise work is done before broadcasting") {
    const ValueId y = builder.apply(Op::exp, {builder.broadcast(input({1, n}), {m, n})});
    CHECK(work_for(y) == "exp broadcast");
    CHECK(builder.shape(y) == Shape{m, n});
}

TEST_CASE_METHOD(Folding, "casts and float identities that change results stay") {
    const ValueId x = input({});
    CHECK(work_for(builder.cast(builder.cast(x, i32), f32)) == "cast cast");
    CHECK(work_for(builder.add(x, builder.scalar(f32, 0))) == "add");
    CHECK(work_for(builder.mul(x, builder.scalar(f32, 0))) == "mul");
    CHECK(builder.scalar(f32, 0) != builder.scalar(f32, -0.0));
    CHECK(builder.scalar(f32, 0) != builder.scalar(i32, 0));
}

TEST_CASE_METHOD(Folding, "a common subexpression remembers each origin once") {
    const ValueId x = input({n});
    for (const char* name : {"a", "b", "a"}) {
        builder.set_origins({{name, "Exp"}});
        builder.apply(Op::exp, {x});
    }
    REQUIRE(graph.nodes.size() == 1);
    CHECK(graph.nodes[0].origins == std::vector<Origin>{{"a", "Exp"}, {"b", "Exp"}});
}

/// Integer work on 2 x 2 tensors, from an input, constants, shapes and positions. Every value is an output.
void build_at_random(GraphBuilder& builder, unsigned seed) {
    std::mt19937 random(seed);
    const Shape square{2, 2};
    std::vector<ValueId>& values = builder.graph().outputs;
    values = {
        builder.input("x", {i64, square}),
        builder.iota(square, 1),
        add_constant(builder, small_numbers(i64, square, seed)),
        builder.broadcast(builder.dim(2), square),
        builder.broadcast(builder.dim(m + 1), square),
        builder.apply(Op::dim, {}, {{"shape", square}, {"values", Shape{n + 1, -m - 1, 3, n + m + 2}}})};
    constexpr std::array arithmetic{Op::add, Op::sub, Op::mul, Op::div, Op::rem, Op::min, Op::max};
    for (int step = 0; step < 10; ++step) {
        const ValueId x = values[random() % values.size()];
        const ValueId y = values[random() % values.size()];
        const auto choice = static_cast<std::int64_t>(random() % 4);
        const std::array<std::function<ValueId()>, 7> moves{
            [&] { return builder.transpose(x, {1, 0}); },
            [&] { return builder.slice(builder.concat({x, y}, 1), {1, choice % 3}, {-1, 1}, square); },
            [&] {
                return builder.broadcast(builder.reduce(x, {choice % 2}, static_cast<Combiner>(choice)),
                                         square);
            },
            [&] {
                return builder.select(builder.compare(static_cast<Comparison>(choice), x, y), x, values[2]);
            },
            [&] { return builder.cast(builder.cast(x, choice == 0 ? boolean : i32), i64); },
            [&] { return builder.apply(choice < 2 ? Op::neg : Op::abs, {x}); },
            [&] { return builder.reshape(builder.slice(builder.reshape(x, {4}), {3}, {-1}, {4}), square); },
        };
        const std::size_t pick = random() % (arithmetic.size() + moves.size());
        values.push_back(pick < moves.size() ? moves[pick]()
                                             : builder.apply(arithmetic[pick - moves.size()], {x, y}));
    }
}

TEST_CASE("folding never changes what a random graph computes") {
    int compared = 0;
    for (unsigned seed = 0; seed < 150; ++seed) {
        Graph plain;
        Graph folded;
        GraphBuilder plain_builder(plain);
        core::FoldingBuilder folding_builder(folded);
        build_at_random(plain_builder, seed);
        build_at_random(folding_builder, seed);
        const SymbolValues symbols{{"n", seed % 7}, {"m", seed % 3}};
        const auto is_broken = [&](const Dim& requirement) { return evaluate(requirement, symbols) < 0; };
        if (std::ranges::any_of(folded.requirements, is_broken)) continue;
        ++compared;
        const Tensor x = small_numbers(i64, {2, 2}, seed + 1);
        const std::vector<Tensor> expected = run(plain, {x}, symbols);
        const std::vector<Tensor> found = run(folded, {x}, symbols);
        CAPTURE(seed);
        for (std::size_t i = 0; i < found.size(); ++i) REQUIRE(found[i].integers() == expected[i].integers());
    }
    CHECK(compared > 120);
}

}  // namespace
}  // namespace backplane::testing
