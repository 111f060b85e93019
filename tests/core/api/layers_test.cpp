#include <cmath>

#include <catch2/matchers/catch_matchers_vector.hpp>

#include <backplane/api/layers.hpp>

#include "core/api/support.hpp"

// tests/tools/test_graphs.py holds the operators against PyTorch Geometric. These check what `Layers` passes.

namespace backplane::testing {
namespace {

/// Three nodes with one feature each, of which the first two send to the last.
struct SmallGraph {
    SmallGraph() {
        builder.input("x", DataType::f32, {"nodes", 1})
            .input("edges", DataType::i64, {2, "edges"})
            .constant("one", row({1}))
            .constant("ten", row({10}))
            .constant("by_edge", row({1, 2}))
            .constant("identity", Tensor::of<float>({1, 1}, {1}))
            .constant("zero", Tensor::of<float>({1, 1}, {0}))
            .constant("graph", Tensor::of<std::int64_t>({3}, {0, 0, 1}))
            .constant("graphs", Tensor::of<std::int64_t>({}, {2}));
    }

    Floats result_of(const Model& model, const Tensor& features) const {
        Context context(CompiledModel(runtime, model, {"cpu"}));
        for (const Port& input : model.inputs())
            context.bind_input(input.name, input.name == "x" ? features : edges);
        context.run();
        return floats_of(context.output(model.outputs().front().name));
    }

    void check(const std::string& result, const Floats& expected) {
        CHECK_THAT(result_of(builder.output(result).build(), x),
                   Catch::Matchers::Approx(expected).margin(1e-6F));
    }

    Runtime runtime{{.no_cache = true}};
    ModelBuilder builder{20};
    Layers layers{builder};
    Segments graphs{"graph", "graphs"};
    Tensor x = Tensor::of<float>({3, 1}, {-1, 3, 8});
    Tensor edges = Tensor::of<std::int64_t>({2, 2}, {0, 1, 2, 2});
};

TEST_CASE_METHOD(SmallGraph, "messages are weighted and aggregated") {
    const auto [aggregation, received] = GENERATE(table<Aggregation, float>(
        {{Aggregation::sum, 5}, {Aggregation::mean, 2.5F}, {Aggregation::min, -1}, {Aggregation::max, 6}}));
    check(layers.message_passing("x", "edges", aggregation, "by_edge"), {0, 0, received});
}

TEST_CASE_METHOD(SmallGraph, "each layer gets its parameters") {
    SECTION("convolution") {
        // The last node has degree 4, and the others 1.
        check(layers.graph_convolution("x", "edges", {"identity", "ten", "by_edge"}), {9, 13, 14.5F});
    }
    SECTION("attention") {
        const GraphAttention layer{"identity", "identity", "zero", "ten", true, false, 0.5};
        check(layers.graph_attention("x", "edges", layer), {10, 10, 13 - (4 / (1 + std::exp(3.5F)))});
    }
    SECTION("pooling") {
        check(layers.graph_pool("x", graphs, Aggregation::mean), {1, 8});
    }
    SECTION("softmax") {
        check(layers.graph_softmax("x", graphs), {1 / (1 + std::exp(4.0F)), 1 / (1 + std::exp(-4.0F)), 1});
    }
    SECTION("graph normalisation") {
        check(layers.graph_norm("x", graphs, {"ten", "one", 12}), {-4, 6, 1});
    }
    SECTION("layer normalisation") {
        check(layers.layer_norm("x", {"one", "ten"}), {10, 10, 10});
    }
    SECTION("batch normalisation") {
        check(layers.batch_norm("x", "ten", "one", {"one", "ten", 3}), {4.5F, 6.5F, 9});
    }
    SECTION("batch normalisation without a bias") {
        check(layers.batch_norm("x", "ten", "one", {.scale = "one", .epsilon = 3}), {-5.5F, -3.5F, -1});
    }
    SECTION("a linear layer and an activation") {
        check(layers.linear(layers.activation("x", Activation::leaky_relu), "identity", "one"),
              {0.99F, 4, 9});
    }
    SECTION("embeddings") {
        check(layers.embedding("x", "graph"), {-1, -1, 3});
    }
    SECTION("bags") {
        builder.constant("offsets", Tensor::of<std::int64_t>({2}, {0, 2}));
        check(layers.embedding_bag("x", "graph", "offsets", Aggregation::sum), {-2, 3});
    }
}

TEST_CASE_METHOD(SmallGraph, "offsets that fall or leave the indices are an error") {
    builder.input("offsets", DataType::i64, {2});
    builder.output(layers.embedding_bag("x", "graph", "offsets", Aggregation::sum));
    Context context(CompiledModel(runtime, builder.build(), {"cpu"}));
    context.bind_input("x", x);
    context.bind_input("edges", edges);
    const auto run = [&](std::int64_t first, std::int64_t second) {
        context.bind_input("offsets", Tensor::of<std::int64_t>({2}, {first, second}));
        context.run();
        return floats_of(context.output("EmbeddingBag_0"));
    };
    for (const auto& [first, second] : {std::pair{2, 1}, {0, -1}, {-1, 0}, {0, 4}})
        CHECK_THROWS_WITH(run(first, second),
                          ContainsSubstring("'EmbeddingBag_0'") && ContainsSubstring("each offset"));
    CHECK(run(0, 3) == Floats{1, 0});
}

TEST_CASE_METHOD(SmallGraph, "a layer names the input that has a wrong type or shape") {
    const auto [ends, weights, message] = GENERATE(table<std::string, std::string, std::string>(
        {{"x", "", "the edges must be of an integer type"},
         {"edges", "graph", "the type of the edges' weights is i64, but must be f32"},
         {"edges", "identity", "the edges' weights must have shape [edges], not [1, 1]"}}));
    builder.output(layers.message_passing("x", ends, Aggregation::sum, weights));
    CHECK_THROWS_WITH(result_of(builder.build(), x), ContainsSubstring(message));
}

TEST_CASE_METHOD(SmallGraph, "a fixed input is no longer an input, and the other sizes stay free") {
    const Model model = builder.output(layers.message_passing("x", "edges", Aggregation::sum)).build();
    const Model fixed = model.fixing("edges", edges);
    CHECK(model.inputs().size() == 2);
    REQUIRE(fixed.inputs().size() == 1);
    CHECK(result_of(fixed, x) == Floats{0, 0, 2});
    CHECK(result_of(fixed, Tensor::of<float>({4, 1}, {1, 2, 3, 4})) == Floats{0, 0, 3, 0});
    CHECK_THROWS_WITH(result_of(fixed, Tensor::of<float>({2, 1}, {1, 2})),
                      ContainsSubstring("'MessagePassing_0'") && ContainsSubstring("out of range"));

    CHECK_THROWS_WITH(model.fixing("egdes", edges), ContainsSubstring("'egdes'"));
    CHECK_THROWS_WITH(model.fixing("edges", x), ContainsSubstring("input 'edges' has type f32"));
}

TEST_CASE("gradients are built for a product and an activation") {
    ModelBuilder builder(20);
    builder.input("above", DataType::f32, {1, 1})
        .constant("x", Tensor::of<float>({1, 2}, {2, 3}))
        .constant("w", Tensor::of<float>({2, 1}, {-3, 2}));
    Layers layers(builder);
    // The product is 0, where GELU's slope is a half.
    const MatMulGradients of =
        layers.matmul_gradients(layers.gelu_gradient("above", layers.linear("x", "w")), "x", "w");
    Context context(CompiledModel(Runtime({.no_cache = true}),
                                  builder.output(of.left).output(of.right).build(), {"cpu"}));
    context.bind_input("above", Tensor::of<float>({1, 1}, {10}));
    context.run();
    CHECK(floats_of(context.output(of.left)) == Floats{-15, 10});
    CHECK(floats_of(context.output(of.right)) == Floats{10, 15});
}

TEST_CASE("fixing an input fixes the sizes that it shares with others") {
    const Model fixed = sum_and_product().fixing("b", row({1, 2}));
    Context context(CompiledModel(Runtime({.no_cache = true}), fixed, {"cpu"}));
    context.bind_input("a", row({3, 4}));
    context.run();
    CHECK(floats_of(context.output("result")) == Floats{12, 24});
    CHECK_THROWS_WITH((context.bind_input("a", row({1, 2, 3})), context.run()), ContainsSubstring("[2]"));
}

}  // namespace
}  // namespace backplane::testing
