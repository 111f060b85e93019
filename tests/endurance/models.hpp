#pragma once

#include "core/api/support.hpp"

namespace backplane::testing {

inline Model model_from(const std::string& graph) {
    const std::string text = R"(<ir_version: 9, opset_import: ["" : 18]> )" + graph;
    const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
    return Model::parse({bytes.begin(), bytes.end()});
}

/// `y = relu(x @ [[1, -1], [2, 1]] + bias)`, where `x` has two columns.
inline Model layer(int bias) {
    return model_from(
        concatenate("g (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, -1, 2, 1}, float b = {", bias,
                    "}> { p = MatMul(x, w)  s = Add(p, b)  y = Relu(s) }"));
}

inline Floats layer_of(const Floats& x, int bias) {
    Floats y;
    for (std::size_t i = 0; i < x.size(); i += 2) {
        y.push_back(std::max(x[i] + (2 * x[i + 1]) + static_cast<float>(bias), 0.0F));
        y.push_back(std::max(x[i + 1] - x[i] + static_cast<float>(bias), 0.0F));
    }
    return y;
}

inline Floats run_layer(Context& context, const Floats& x) {
    context.bind_input("x", Tensor::of({std::ssize(x) / 2, 2}, x));
    context.run();
    return floats_of(context.output("y"));
}

}  // namespace backplane::testing
