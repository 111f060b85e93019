#include "passes/decompose.hpp"

#include <catch2/catch_test_macros.hpp>

#include "core/passes/inspecting.hpp"

namespace backplane::testing {
namespace {

using enum DataType;

Graph pieces_of(const Graph& graph) {
    return core::decompose(graph, std::vector<bool>(graph.nodes.size(), true));
}

Tensor compute_pieces(Op op, const std::vector<Tensor>& operands, const Attributes& attributes = {}) {
    const Graph whole = graph_of(op, operands, attributes);
    const Graph pieces = pieces_of(whole);
    CHECK(std::ranges::all_of(pieces.nodes, is_primitive, &Node::op));
    CHECK(pieces.type(pieces.outputs[0]) == whole.type(whole.outputs[0]));
    return run(pieces, operands).front();
}

/// How far the decomposition is from the interpreter, which computes composites without it.
double disagreement(Op op, const std::vector<Tensor>& operands, const Attributes& attributes) {
    return distance(compute_pieces(op, operands, attributes), compute(op, operands, attributes).numbers());
}

/// Checks both the decomposition and the interpreter against `expected`.
void check_both(Op op, const std::vector<Tensor>& operands, const Attributes& attributes,
                const Numbers& expected, double tolerance) {
    CHECK(distance(compute_pieces(op, operands, attributes), expected) <= tolerance);
    CHECK(distance(compute(op, operands, attributes), expected) <= tolerance);
}

Attributes average(std::size_t axes, std::int64_t taps, std::int64_t counted_low, std::int64_t counted_high) {
    return {{"window", Integers(axes, taps)},
            {"counted_low", Shape(axes, counted_low)},
            {"counted_high", Shape(axes, counted_high)}};
}

TEST_CASE("neg, abs and relu get zeros, infinities and NaN right") {
    for (const DataType type : {f16, bf16, f32, f64}) {
        const Tensor x = list(type, {0, -0.0, -2, 2, -infinity, not_a_number});
        CHECK(exactly(compute_pieces(Op::neg, {x})) == "[-0, 0, 2, -2, inf, nan]");
        CHECK(exactly(compute_pieces(Op::abs, {x})) == "[0, 0, 2, 2, inf, nan]");
        check_both(Op::relu, {x}, {}, {0, 0, 0, 2, 0, not_a_number}, 0);
    }
    check_both(Op::neg, {list(i8, {-128, 5})}, {}, {-128, -5}, 0);
    check_both(Op::abs, {list(u8, {0, 200})}, {}, {0, 200}, 0);
}

TEST_CASE("gelu and sigmoid saturate, also in 16 bits") {
    for (const DataType type : {f16, f32}) {
        const Tensor x = list(type, {-60000, -900, 0, 900, 60000});
        check_both(Op::sigmoid, {x}, {}, {0, 0, 0.5, 1, 1}, 0);
        for (const std::int64_t approximate : {0, 1}) {
            check_both(Op::gelu, {x}, {{"approximate", approximate}}, {0, 0, 0, 900, 60000}, 0);
        }
    }
    check_both(Op::gelu, {list(f32, {0x1p127})}, {{"approximate", std::int64_t{1}}}, {0x1p127}, 0);
}

TEST_CASE("the two forms of gelu have their own values") {
    const Tensor x = list(f32, {-1, 2});
    check_both(Op::gelu, {x}, {{"approximate", std::int64_t{0}}}, {-0.1586553, 1.9544997}, 1e-6);
    check_both(Op::gelu, {x}, {{"approximate", std::int64_t{1}}}, {-0.1588080, 1.9545977}, 1e-6);
}

TEST_CASE("softmax survives large and masked logits") {
    check_both(Op::softmax, {tensor(f32, {2, 2}, {1000, -infinity, 1001, 0})}, {{"axis", std::int64_t{0}}},
               {0.2689414, 0, 0.7310586, 1}, 1e-6);
}

TEST_CASE("layer_norm centres before it squares") {
    const Attributes attributes{{"axis", std::int64_t{1}}, {"epsilon", 1e-5}};
    check_both(Op::layer_norm,
               {tensor(f32, {1, 2, 2}, {30000, 30001, 30002, 30003}), tensor(f32, {2, 2}, {1, 1, 1, 2}),
                tensor(f32, {2, 2}, {10, 0, 0, 0})},
               attributes, {8.658365, -0.447212, 0.447212, 2.683271}, 2e-6);
    check_both(Op::layer_norm, {tensor(f16, {1, 2}, {-1000, 1000}), list(f16, {1, 1})}, attributes, {-1, 1},
               0);
}

TEST_CASE("every kind of convolution agrees with the interpreter") {
    struct Channels {
        std::int64_t inputs, outputs, groups;
    };
    unsigned seed = 0;
    for (const auto [inputs, outputs, groups] :
         {Channels{3, 2, 1}, {4, 6, 2}, {3, 3, 3}, {2, 4, 2}, {1, 3, 1}, {1, 1, 1}}) {
        for (const std::size_t axes : {1, 2, 3}) {
            Shape image{2, inputs, 6, 5, 3};
            Shape filter{outputs, inputs / groups, 3, 2, 1};
            image.resize(2 + axes);
            filter.resize(2 + axes);
            const DataType type = axes == 1 ? i32 : f32;
            const std::vector operands{small_numbers(type, image, ++seed),
                                       small_numbers(type, filter, ++seed),
                                       small_numbers(type, {outputs}, ++seed)};
            CAPTURE(inputs, outputs, groups, axes);
            CHECK(disagreement(Op::convolution, operands, sliding(axes, 2, 1, 1, 0, {{"groups", groups}})) ==
                  0);
            CHECK(disagreement(Op::convolution, {operands[0], operands[1]},
                               sliding(axes, 1, 2, 0, 1, {{"groups", groups}})) == 0);
        }
    }
}

TEST_CASE("pools agree with the interpreter") {
    for (const DataType type : {i8, f32}) {
        const Tensor x = small_numbers(type, {2, 2, 7, 6}, 1);
        CHECK(disagreement(Op::max_pool, {x}, sliding(2, 2, 1, 1, 2, {{"window", Integers{3, 2}}})) == 0);
        CHECK(disagreement(Op::max_pool, {x}, sliding(2, 1, 2, 0, 0, {{"window", Integers{2, 3}}})) == 0);
    }
    for (const std::int64_t counted_low : {0, 1, 5}) {
        for (const std::int64_t counted_high : {0, 1, 2}) {
            CAPTURE(counted_low, counted_high);
            CHECK(disagreement(Op::average_pool, {small_numbers(f32, {2, 2, 7, 6}, 2)},
                               sliding(2, 2, 1, 1, 2, average(2, 3, counted_low, counted_high))) == 0);
        }
    }
    check_both(Op::average_pool, {tensor(f16, {1, 1, 2}, {60000, 60000})},
               sliding(1, 1, 1, 0, 0, average(1, 2, 0, 0)), {60000}, 0);
}

TEST_CASE("decomposed windows serve every size, an empty batch too") {
    Graph graph;
    GraphBuilder builder(graph);
    const ValueId x = builder.input("x", {f32, {Dim::symbol("batch"), 2, Dim::symbol("length")}});
    const ValueId filter = add_constant(builder, small_numbers(f32, {3, 2, 3}, 1));
    const ValueId y =
        builder.apply(Op::convolution, {x, filter}, sliding(1, 2, 1, 1, 1, {{"groups", std::int64_t{1}}}));
    graph.outputs = {builder.apply(Op::average_pool, {y}, sliding(1, 1, 1, 1, 0, average(1, 2, 0, 0)))};
    const Graph pieces = pieces_of(graph);
    for (const auto& [batch, length] : {std::pair{1, 1}, {2, 8}, {3, 9}, {0, 4}}) {
        const SymbolValues symbols{{"batch", batch}, {"length", length}};
        const Tensor input = small_numbers(f32, {batch, 2, length}, 2);
        CHECK(run(pieces, {input}, symbols)[0].numbers() == run(graph, {input}, symbols)[0].numbers());
    }
}

TEST_CASE("even the smallest window keeps the index arithmetic that generators read") {
    const Tensor x = small_numbers(f32, {1, 1, 4}, 1);
    CHECK(
        work_of(pieces_of(graph_of(Op::max_pool, {x}, sliding(1, 2, 1, 0, 0, {{"window", Integers{2}}})))) ==
        "iota broadcast mul iota broadcast broadcast add gather reduce reshape");
    const Graph counted =
        pieces_of(graph_of(Op::average_pool, {x}, sliding(1, 1, 1, 1, 1, average(1, 3, 1, 1))));
    CHECK(count_of(counted, Op::gather) == 1);
}

TEST_CASE("only the selected composites are expanded, and their pieces keep their origins") {
    Graph graph;
    GraphBuilder builder(graph);
    builder.set_origins({{"first", "Relu"}});
    const ValueId x = builder.apply(Op::relu, {builder.input("x", {f32, {3}})});
    builder.set_origins({{"second", "Sigmoid"}});
    graph.outputs = {builder.apply(Op::sigmoid, {x})};
    const Graph pieces = core::decompose(graph, {true, false});
    CHECK(work_of(pieces) == "broadcast max sigmoid");
    for (const Node& node : pieces.nodes)
        CHECK(node.origins == graph.nodes[node.op == Op::sigmoid ? 1 : 0].origins);
}

}  // namespace
}  // namespace backplane::testing
