// Builds a small graph neural network without a model file, and gives each graph of a batch one number.

#include <iomanip>
#include <iostream>

#include <backplane/api/layers.hpp>
#include <backplane/backplane.hpp>

using namespace backplane;

int main() try {
    ModelBuilder builder(20);
    builder.input("x", DataType::f32, {"nodes", 2})
        .input("edges", DataType::i64, {2, "edges"})
        .input("graph", DataType::i64, {"nodes"})
        .input("graphs", DataType::i64, {})
        .constant("mixing", Tensor::of<float>({2, 2}, {1, -1, 2, 1}))
        .constant("scale", Tensor::of<float>({2}, {1, 2}))
        .constant("attention", Tensor::of<float>({1, 2}, {0.5F, -0.25F}))
        .constant("readout", Tensor::of<float>({2, 1}, {1, 3}));

    Layers layers(builder);
    const Segments graphs{"graph", "graphs"};
    std::string h = layers.graph_convolution("x", "edges", {.weights = "mixing"});
    h = layers.activation(layers.graph_norm(h, graphs, {.scale = "scale"}), Activation::elu);
    h = layers.graph_attention(
        h, "edges", {.weights = "mixing", .source_attention = "attention", .target_attention = "attention"});
    h = layers.message_passing(h, "edges", Aggregation::max);
    const std::string score = layers.linear(layers.graph_pool(h, graphs, Aggregation::mean), "readout");

    // A triangle and a pair. They stay the same, so their edges are sorted once.
    const Tensor edges = Tensor::of<std::int64_t>({2, 5}, {0, 1, 2, 0, 3, 1, 2, 0, 2, 4});
    const CompiledModel compiled(Runtime(), builder.output(score).build().fixing("edges", edges));
    Context context(compiled);
    context.bind_input("x", Tensor::of<float>({5, 2}, {1, 0, 0, 1, 2, 2, -1, 3, 4, 1}));
    context.bind_input("graph", Tensor::of<std::int64_t>({5}, {0, 0, 0, 1, 1}));
    context.bind_input("graphs", Tensor::of<std::int64_t>({}, {2}));
    context.run();
    const Tensor scores = context.output(score);
    for (const float value : scores.elements<float>())
        std::cout << std::fixed << std::setprecision(3) << value << '\n';
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
