#include <catch2/catch_test_macros.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

std::size_t count_steps(const Graph& graph, int level = 2) {
    CpuProvider provider;
    return Compiled(provider, graph, at_level(level)).info().steps.size();
}

ValueId linear(Sketch& sketch, ValueId x, std::int64_t columns) {
    const ValueId weights = sketch.weight({sketch.shape(x).back(), columns});
    const ValueId product = sketch.apply(Op::dot, {x, weights});
    return sketch.add(product, sketch.weight({columns}));
}

}  // namespace

TEST_CASE("a pointwise chain and the normalisation after it are one step, except at level 0") {
    Sketch sketch;
    const Shape shape{Dim::symbol("rows"), Dim::symbol("columns")};
    const ValueId gate = sketch.apply(Op::sigmoid, {sketch.tensor(shape)});
    const ValueId y = sketch.mul(sketch.tensor(shape), gate);
    const ValueId squares = sketch.reduce(sketch.mul(y, y), {1}, Combiner::add);
    sketch.give(sketch.div(y, sketch.apply(Op::sqrt, {squares})));
    CHECK(count_steps(sketch.graph()) == 1);
    CHECK(count_steps(sketch.graph(), 0) > 4);
    check_against_reference(sketch.graph(),
                            {{{"rows", 1}, {"columns", 1}}, {{"rows", 300}, {"columns", 135}}});
}

TEST_CASE("softmax and layer norm are one step along any axis") {
    for (const std::int64_t axis : {0, 1, 2}) {
        const Shape shape{5, 18, 37};
        Sketch softmax;
        softmax.give(softmax.apply(Op::softmax, {softmax.tensor(shape)}, {{"axis", axis}}));
        Sketch norm;
        const ValueId scale = norm.weight({shape.begin() + axis, shape.end()});
        norm.give(norm.apply(Op::layer_norm, {norm.tensor(shape), scale, scale},
                             {{"axis", axis}, {"epsilon", 1e-5}}));
        for (const Sketch* sketch : {&softmax, &norm}) {
            CHECK(count_steps(sketch->graph()) == 1);
            check_against_reference(sketch->graph());
        }
    }
}

TEST_CASE("bias, activation and residual run in a product's epilogue, across reshapes") {
    Sketch sketch;
    const Dim tokens = Dim::symbol("tokens");
    const ValueId x = sketch.tensor({2, tokens, 24});
    const ValueId hidden =
        sketch.reshape(linear(sketch, sketch.reshape(x, {tokens * 2, 24}), 24), {2, tokens, 24});
    sketch.give(sketch.add(sketch.apply(Op::gelu, {hidden}, {{"approximate", 0}}), x));
    CHECK(count_steps(sketch.graph()) == 1);
    check_against_reference(sketch.graph(), {{{"tokens", 1}}, {{"tokens", 19}}});
}

TEST_CASE("attention's transposes cost no steps of their own") {
    Sketch sketch;
    const Dim batch = Dim::symbol("batch");
    const Dim tokens = Dim::symbol("tokens");
    const ValueId x = sketch.tensor({batch, tokens, 48});
    const auto heads = [&](const Integers& order) {
        return sketch.transpose(sketch.reshape(linear(sketch, x, 48), {batch, tokens, 3, 16}), order);
    };
    const ValueId scores = sketch.apply(Op::dot, {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
    const ValueId masked = sketch.add(sketch.mul(scores, sketch.scalar(DataType::f32, 0.05)),
                                      sketch.tensor({batch, 1, 1, tokens}));
    const ValueId mixed =
        sketch.apply(Op::dot, {sketch.apply(Op::softmax, {masked}, {{"axis", 3}}), heads({0, 2, 1, 3})});
    sketch.give(
        linear(sketch, sketch.reshape(sketch.transpose(mixed, {0, 2, 1, 3}), {batch, tokens, 48}), 48));
    // Six products, the softmax, and at most packing the keys and the values.
    CHECK(count_steps(sketch.graph()) <= 9);
    check_against_reference(sketch.graph(), {{{"batch", 1}, {"tokens", 1}}, {{"batch", 2}, {"tokens", 35}}});
}

TEST_CASE("pools read their windows in place, whichever way the image is stored") {
    for (const bool channels_last : {false, true}) {
        Sketch sketch;
        const Dim width = Dim::symbol("width");
        const ValueId image = channels_last ? sketch.transpose(sketch.tensor({2, 9, width, 20}), {0, 3, 1, 2})
                                            : sketch.tensor({2, 20, 9, width});
        Attributes window{{"window", Integers{3, 3}},
                          {"strides", Integers{2, 1}},
                          {"dilations", Integers{1, 1}},
                          {"low", Shape{1, 1}},
                          {"high", Shape{1, 1}}};
        sketch.give(sketch.apply(Op::max_pool, {image}, window));
        CHECK(count_steps(sketch.graph()) == 1);
        window.insert({{"counted_low", Shape{0, 0}}, {"counted_high", Shape{0, 1}}});
        sketch.give(sketch.apply(Op::average_pool, {image}, window));
        check_against_reference(sketch.graph(), {{{"width", 1}}, {{"width", 45}}});
    }
}

TEST_CASE("a concatenation of many parts, some of them empty, finds each element's part") {
    Sketch sketch;
    std::vector<ValueId> parts;
    parts.reserve(60);
    for (std::int64_t part = 0; part < 60; ++part) parts.push_back(sketch.tensor({2, part % 7}));
    sketch.give(sketch.concat(parts, 1));
    check_against_reference(sketch.graph());
}

TEST_CASE("a concatenation of thousands of parts compiles, and is right") {
    Sketch sketch;
    const std::array parts{sketch.tensor({2}), sketch.tensor({3})};
    std::vector<ValueId> many(5000);
    std::ranges::generate(many, [&, next = std::size_t{0}]() mutable { return parts.at(next++ % 2); });
    sketch.give(sketch.concat(many, 0));
    check_against_reference(sketch.graph(), {{}}, std::span(configurations()).subspan(3, 1));
}

TEST_CASE("a long chain of shuffles is stored now and then, before its addresses get out of hand") {
    Sketch sketch;
    ValueId x = sketch.tensor({14, 15});
    for (int shuffle = 0; shuffle < 30; ++shuffle) x = sketch.reshape(sketch.transpose(x, {1, 0}), {14, 15});
    sketch.give(x);
    check_against_reference(sketch.graph(), {{}}, std::span(configurations()).subspan(3, 1));
}

TEST_CASE("a chain far longer than one group compiles, and is right") {
    Sketch sketch;
    ValueId x = sketch.tensor({4, 6});
    for (int link = 0; link < 2000; ++link)
        x = sketch.transpose(link % 2 == 0 ? sketch.apply(Op::neg, {x}) : x, {1, 0});
    sketch.give(x);
    check_against_reference(sketch.graph(), {{}}, std::span(configurations()).subspan(3, 1));
}

}  // namespace backplane::cpu::testing
