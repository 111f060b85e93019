#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/backplane.hpp>

namespace backplane::testing {

using Catch::Matchers::ContainsSubstring;
using Floats = std::vector<float>;

inline Tensor row(Floats values) {
    const Sizes shape{std::ssize(values)};
    return Tensor::of(shape, std::move(values));
}

inline Floats floats_of(const Tensor& tensor) {
    const Tensor copy = tensor.to_host();
    const std::span<float> elements = copy.elements<float>();
    return {elements.begin(), elements.end()};
}

/// `sum = a + b` and `result = sum * a`, for two vectors whose lengths have these names.
inline Model sum_and_product(const std::string& a_length = "n", const std::string& b_length = "n") {
    return ModelBuilder(17)
        .input("a", DataType::f32, {a_length})
        .input("b", DataType::f32, {b_length})
        .node({.op = "Add", .inputs = {"a", "b"}, .outputs = {"sum"}, .name = "plus"})
        .node({.op = "Mul", .inputs = {"sum", "a"}, .outputs = {"result"}, .name = "times"})
        .output("sum")
        .output("result")
        .build();
}

inline Floats run_with(Context& context, Floats a, Floats b) {
    context.bind_input("a", row(std::move(a)));
    context.bind_input("b", row(std::move(b)));
    context.run();
    return floats_of(context.output("result"));
}

}  // namespace backplane::testing
