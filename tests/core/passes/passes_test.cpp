#include "passes/passes.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/passes/inspecting.hpp"
#include "passes/decompose.hpp"

namespace backplane::testing {
namespace {

using enum DataType;

const Dim n = Dim::symbol("n");

struct Passes {
    Graph graph;
    GraphBuilder builder{graph};
    ValueId x = builder.input("x", {f32, {n, 4, 4}});

    ValueId number(double value) { return builder.scalar(f32, value); }
    ValueId power(ValueId base, double exponent) {
        return builder.pointwise(Op::pow, {base, number(exponent)});
    }

    ValueId erf_gelu(double root_of_two = 1.4142135381698608, double half = 0.5) {
        const ValueId curve = builder.apply(Op::erf, {builder.div(x, number(root_of_two))});
        return builder.mul(builder.mul(x, builder.add(curve, number(1))), number(half));
    }

    ValueId tanh_gelu(double cubic = 0.044715) {
        const ValueId inner = builder.add(x, builder.mul(power(x, 3), number(cubic)));
        const ValueId curve = builder.apply(Op::tanh, {builder.mul(number(0.7978845608), inner)});
        return builder.mul(builder.mul(x, number(0.5)), builder.add(number(1), curve));
    }

    ValueId normalized(const Integers& axes, double count) {
        const auto mean = [&](ValueId value) {
            return builder.div(builder.reduce(value, axes, Combiner::add), number(count));
        };
        const ValueId centred = builder.sub(x, mean(x));
        return builder.div(centred,
                           builder.apply(Op::sqrt, {builder.add(mean(power(centred, 2)), number(0.25))}));
    }

    ValueId affine(ValueId value, const Shape& shape) {
        const ValueId scaled = builder.mul(add_constant(builder, small_numbers(f32, shape, 2)), value);
        return builder.add(scaled, add_constant(builder, small_numbers(f32, shape, 3)));
    }

    /// Optimises for these outputs, and checks that they keep their values.
    Graph optimized(std::vector<ValueId> outputs, int level = 2) {
        graph.outputs = std::move(outputs);
        Graph result = core::optimize(graph, level);
        const Tensor input = small_numbers(f32, {2, 4, 4}, 1);
        const Numbers expected = run(graph, {input}, {{"n", 2}})[0].numbers();
        CHECK(distance(run(result, {input}, {{"n", 2}})[0], expected) < 2e-6);
        return result;
    }

    /// The first value that an `op` computes.
    ValueId first(Op op) { return std::ranges::find(graph.nodes, op, &Node::op)->output(); }
};

TEST_CASE_METHOD(Passes, "dead nodes go, while inputs and requirements stay") {
    builder.add(x, builder.input("unused", {f32, {Dim::symbol("m"), 4, 4}}));
    graph.outputs = {builder.apply(Op::exp, {x}), x};
    const Graph live = core::remove_dead_nodes(graph);
    CHECK(work_of(live) == "exp");
    CHECK(live.values.size() == 3);
    CHECK(live.values[live.inputs[1]].name == "unused");
    CHECK(live.outputs == std::vector{live.nodes[0].output(), live.inputs[0]});
    CHECK(live.requirements.size() == 2);
}

TEST_CASE_METHOD(Passes, "substituting every symbol leaves a static graph") {
    graph.outputs = {builder.mul(x, builder.cast(builder.dim(n), f32))};
    const Graph fixed = core::substitute_symbols(graph, {{"n", 3}});
    CHECK(symbols_of(fixed).empty());
    CHECK(work_of(fixed) == "broadcast mul");
    CHECK(run(fixed, {tensor(f32, {3, 4, 4}, Numbers(48, 2))})[0].numbers() == Numbers(48, 6));
}

TEST_CASE_METHOD(Passes, "substitution refuses sizes that break a requirement") {
    graph.outputs = {builder.slice(x, {2, 0, 0}, {1, 1, 1}, {1, 4, 4})};
    CHECK_THROWS_WITH(core::substitute_symbols(graph, {{"n", 2}}),
                      Catch::Matchers::ContainsSubstring("n - 3 must not be negative"));
}

TEST_CASE_METHOD(Passes, "a specialised subgraph still computes each output with a node of its own") {
    graph.outputs = {builder.dim(n), builder.reshape(x, {4, n, 4}), builder.reshape(x, {16, n}),
                     builder.reshape(x, {4 * n, 4})};
    const Graph fixed = core::substitute_symbols(graph, {{"n", 4}});
    CHECK(work_of(fixed) == "reshape reshape reshape reshape");
    CHECK(std::set(fixed.outputs.begin(), fixed.outputs.end()).size() == 4);
    CHECK(run(fixed, {small_numbers(f32, {4, 4, 4}, 1)})[0].numbers() == Numbers{4});
}

TEST_CASE_METHOD(Passes, "custom operators and quantised values pass through untouched") {
    const ValueId weight = add_constant(builder, list(i8, {1, 2}));
    graph.values[weight].quantization = Quantization{make_weight(list(f32, {0.5}).bytes), nullptr};
    const ValueId custom = graph.add_value({f32, {n}}, "y");
    graph.nodes.push_back(
        {.other_name = "Sparkle", .inputs = {builder.reshape(weight, {2, 1})}, .outputs = {custom}});
    graph.outputs = {builder.apply(Op::exp, {custom})};
    const Graph result = core::optimize(core::substitute_symbols(graph, {{"n", 5}}), 2);
    CHECK(work_of(result) == "reshape Sparkle exp");
    CHECK(result.values[result.nodes[0].output()].quantization.has_value());
    CHECK(result.shape(result.outputs[0]) == Shape{5});
}

TEST_CASE_METHOD(Passes, "each level does more") {
    const ValueId y = builder.add(erf_gelu(), erf_gelu());
    CHECK(count_of(optimized({y}, 0), Op::erf) == 2);
    CHECK(count_of(optimized({y}, 1), Op::erf) == 1);
    CHECK(work_of(optimized({y}, 2)) == "gelu add");
}

TEST_CASE_METHOD(Passes, "both forms of gelu are recognised") {
    CHECK(optimized({erf_gelu()}).nodes.at(0).integer("approximate") == 0);
    CHECK(optimized({tanh_gelu()}).nodes.at(0).integer("approximate") == 1);
    CHECK(work_of(optimized({builder.mul(tanh_gelu(), x)})) == "gelu mul");
}

TEST_CASE_METHOD(Passes, "what merely resembles gelu stays") {
    const ValueId y = erf_gelu();
    CHECK(count_of(optimized({y, first(Op::erf)}), Op::gelu) == 0);
    CHECK(count_of(optimized({erf_gelu(1.414)}), Op::gelu) == 0);
    CHECK(count_of(optimized({erf_gelu(std::sqrt(2), 0.501)}), Op::gelu) == 0);
    CHECK(count_of(optimized({tanh_gelu(0.0447)}), Op::gelu) == 0);
}

TEST_CASE_METHOD(Passes, "layer norm is recognised with its scale, its bias and all its origins") {
    builder.set_origins({{"norm", "Div"}});
    const ValueId plain = normalized({2}, 4);
    builder.set_origins({{"affine", "Add"}});
    const Graph result = optimized({affine(plain, {4})});
    CHECK(work_of(result) == "layer_norm");
    CHECK(result.nodes.back().inputs.size() == 3);
    CHECK(result.nodes.back().origins == std::vector<Origin>{{"norm", "Div"}, {"affine", "Add"}});

    CHECK(work_of(optimized({affine(normalized({2, 1}, 16), {4, 4})})) == "layer_norm");
    CHECK(work_of(optimized({plain})) == "broadcast layer_norm");
    CHECK(work_of(optimized({affine(plain, {4, 1})})) == "broadcast layer_norm broadcast mul broadcast add");
}

TEST_CASE_METHOD(Passes, "what merely resembles layer norm stays") {
    const ValueId y = normalized({2}, 4);
    CHECK(count_of(optimized({y, first(Op::sub)}), Op::layer_norm) == 0);
    CHECK(count_of(optimized({y, first(Op::sqrt)}), Op::layer_norm) == 0);
    CHECK(count_of(optimized({normalized({1}, 4)}), Op::layer_norm) == 0);
    CHECK(count_of(optimized({normalized({2}, 3)}), Op::layer_norm) == 0);
}

TEST_CASE_METHOD(Passes, "recognition undoes decomposition") {
    const ValueId scale = add_constant(builder, small_numbers(f32, {4}, 1));
    const ValueId norm =
        builder.apply(Op::layer_norm, {x, scale, scale}, {{"axis", std::int64_t{2}}, {"epsilon", 0.5}});
    graph.outputs = {builder.apply(Op::gelu, {norm}, {{"approximate", std::int64_t{1}}})};
    const Graph pieces = core::decompose(graph, std::vector<bool>(graph.nodes.size(), true));
    CHECK(work_of(core::optimize(pieces, 2)) == "layer_norm gelu");
}

TEST_CASE_METHOD(Passes, "a very deep graph exhausts no stack") {
    ValueId y = x;
    for (int i = 0; i < 20'000; ++i) y = builder.apply(Op::mul, {y, x});
    graph.outputs = {y};
    CHECK(core::optimize(graph, 2).nodes.size() == 20'000);
}

}  // namespace
}  // namespace backplane::testing
