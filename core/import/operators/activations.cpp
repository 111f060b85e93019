#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

Tensors clip(NodeContext& node) {
    const auto bound = [&](std::string_view name, std::size_t index, double sign) -> std::optional<Operand> {
        if (node.opset() < 11) return node.real(name, sign * std::numeric_limits<float>::max());
        const std::optional<Tensor> given = node.optional_input(index);
        return given ? std::optional(as_scalar(*given)) : std::nullopt;
    };
    Tensor x = node.input(0);
    if (const auto least = bound("min", 1, -1)) x = maximum(x, *least);
    if (const auto greatest = bound("max", 2, 1)) x = minimum(x, *greatest);
    return {x};
}

Tensors gelu(NodeContext& node) {
    const bool approximate = node.choice("approximate", {"none", "tanh"}) == "tanh";
    return {apply(Op::gelu, {node.input(0)}, {{"approximate", std::int64_t{approximate}}})};
}

Tensors parametric_relu(NodeContext& node) {
    const Tensor x = node.input(0);
    const Tensor given = node.input(1);
    const bool per_channel = node.opset() < 7 && given.rank() == 1 && x.rank() > 1;
    return {select(x < 0, x * broadcast(per_channel ? placed(given, 1, x.rank()) : given, x.shape()), x)};
}

Tensor leaky_relu(NodeContext& node, Tensor x) {
    return select(x < 0, x * node.real("alpha", 0.01), x);
}

Tensor thresholded_relu(NodeContext& node, Tensor x) {
    return select(x > node.real("alpha", 1), x, 0);
}

Tensor elu(NodeContext& node, Tensor x) {
    return select(x < 0, expm1(x) * node.real("alpha", 1), x);
}

Tensor celu(NodeContext& node, Tensor x) {
    const double alpha = node.real("alpha", 1);
    return select(x < 0, expm1(x / alpha) * alpha, x);
}

Tensor selu(NodeContext& node, Tensor x) {
    const Tensor negative = expm1(x) * node.real("alpha", 1.67326319217681884765625);
    return select(x < 0, negative, x) * node.real("gamma", 1.05070102214813232421875);
}

Tensor hard_sigmoid(NodeContext& node, Tensor x) {
    return clamp((x * node.real("alpha", 0.2)) + node.real("beta", 0.5), 0, 1);
}

Tensor hard_swish(NodeContext&, Tensor x) {
    return x * clamp((x * (1.0 / 6)) + 0.5, 0, 1);
}

Tensor swish(NodeContext& node, Tensor x) {
    return x * sigmoid(x * node.real("alpha", 1));
}

Tensor softplus(NodeContext&, Tensor x) {
    return maximum(x, 0) + log1p(exp(-abs(x)));
}

Tensor softsign(NodeContext&, Tensor x) {
    return x / (abs(x) + 1);
}

Tensor mish(NodeContext& node, Tensor x) {
    return x * tanh(softplus(node, x));
}

Tensor shrink(NodeContext& node, Tensor x) {
    const double threshold = node.real("lambd", 0.5);
    const double bias = node.real("bias", 0);
    return select(x < -threshold, x + bias, select(x > threshold, x - bias, 0));
}

}  // namespace

Family activation_operators() {
    return {
        {"Celu", formula<celu>},
        {"Clip", clip},
        {"Elu", formula<elu>},
        {"Gelu", gelu},
        {"HardSigmoid", formula<hard_sigmoid>},
        {"HardSwish", formula<hard_swish>},
        {"LeakyRelu", formula<leaky_relu>},
        {"Mish", formula<mish>},
        {"PRelu", parametric_relu},
        {"Relu", unary_primitive<Op::relu>},
        {"Selu", formula<selu>},
        {"Shrink", formula<shrink>},
        {"Sigmoid", unary_primitive<Op::sigmoid>},
        {"Softplus", formula<softplus>},
        {"Softsign", formula<softsign>},
        {"Swish", formula<swish>},
        {"Tanh", unary_primitive<Op::tanh>},
        {"ThresholdedRelu", formula<thresholded_relu>},
    };
}

}  // namespace backplane::core::lowering
