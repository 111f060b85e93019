// Builds relu(x @ weights + bias) without a model file, and runs it for two batch sizes.

#include <iostream>

#include <backplane/backplane.hpp>

using namespace backplane;

namespace {

Model dense_layer() {
    return ModelBuilder(17)
        .input("x", DataType::f32, {"batch", 2})
        .constant("weights", Tensor::of<float>({2, 2}, {1, 2, 3, -4}))
        .constant("bias", Tensor::of<float>({2}, {10, 1}))
        .node({.op = "Gemm", .inputs = {"x", "weights", "bias"}, .outputs = {"sum"}})
        .node({.op = "relu", .inputs = {"sum"}, .outputs = {"y"}, .domain = BP_OWN_DOMAIN})
        .output("y")
        .build();
}

}  // namespace

int main() try {
    const CompiledModel compiled(Runtime(), dense_layer());
    Context context(compiled);
    for (const Tensor& x : {Tensor::of<float>({1, 2}, {1, 1}), Tensor::of<float>({2, 2}, {2, 0, 0, -1})}) {
        context.bind_input("x", x);
        context.run();
        const Tensor y = context.output("y");
        for (const float value : y.elements<float>()) std::cout << value << ' ';
        std::cout << '\n';
    }
    std::cout << "compilations: " << compiled.statistics().compilations << '\n';
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
