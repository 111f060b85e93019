#include "import/operators/normalizations.hpp"

#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

double epsilon_of(NodeContext& node) {
    return node.real("epsilon", 1e-5);
}

/// The first input, in the type in which its statistics are computed. That is never less than f32.
Tensor stashed(NodeContext& node) {
    const bool in_f64 = node.element_type("stash_type", DataType::f32) == DataType::f64;
    return in_f64 ? cast(node.input(0), DataType::f64) : widened(node.input(0));
}

/// The `layer_norm` composite with nothing to scale by.
Tensor standardized(Tensor x, std::size_t axis, double epsilon) {
    return apply(Op::layer_norm, {x, broadcast(scalar_like(x, 1.0), x.dims(axis))},
                 {{"axis", static_cast<std::int64_t>(axis)}, {"epsilon", epsilon}});
}

/// Input `index`, lined up with the channels of `x` and of its element type.
Tensor per_channel(NodeContext& node, std::size_t index, Tensor x) {
    const Tensor values = node.input(index);
    node.require_equal(values.dim(0), x.dim(1), concatenate("the length of input ", index));
    return placed(cast(values, x.element()), 1, x.rank());
}

Tensors batch_norm(NodeContext& node) {
    const DataType type = node.input(0).element();
    const Tensor wide = widened(node.input(0));
    const Tensor x = wide.rank() == 1 ? placed(wide, 0, 2) : wide;
    const Moments running{per_channel(node, 3, x), per_channel(node, 4, x)};
    const double momentum = node.real("momentum", 0.9);
    if (node.opset() < 7 && !node.flag("is_test")) refuse("training in opset 6");
    const bool training = node.opset() < 14 ? node.wants_output(1) : node.flag("training_mode");
    node.ignore({"spatial"});  // The shapes of the statistics say the same.
    Axes others = axes_between(1 + node.input(3).rank(), x.rank());
    others.push_back(0);
    const Moments used = training ? moments_of(x, others) : running;

    const Tensor factor = per_channel(node, 1, x) / sqrt(used.variance + epsilon_of(node));
    const Tensor shift = per_channel(node, 2, x) - (used.mean * factor);
    const Tensor result = reshape(cast((x * factor) + shift, type), wide.shape());
    if (!training) return {result};
    const auto like_input = [&](std::size_t index, Tensor statistic) {
        return cast(reshape(statistic, node.input(index).shape()), node.input(index).element());
    };
    const auto updated = [&](Tensor old, Tensor current) {
        return (old * momentum) + (current * (1 - momentum));
    };
    Tensors results{result, like_input(3, updated(running.mean, used.mean)),
                    like_input(4, updated(running.variance, used.variance))};
    if (node.opset() < 14)
        results.insert(results.end(), {like_input(3, used.mean), like_input(4, used.variance)});
    return results;
}

Tensor scaled_and_shifted(NodeContext& node, Tensor x) {
    return (x * per_channel(node, 1, x)) + per_channel(node, 2, x);
}

Tensor instance_norm(NodeContext& node, Tensor x) {
    return scaled_and_shifted(node, standardized(x, 2, epsilon_of(node)));
}

Tensors group_norm(NodeContext& node) {
    const Tensor x = stashed(node);
    const std::int64_t groups = node.positive("num_groups");
    const Tensor grouped = reshape(x, joined({{x.dim(0), groups, floor_div(x.dim(1), groups)}, x.dims(2)}));
    const Tensor normal = standardized(grouped, 2, epsilon_of(node));
    // Before opset 21 the scale and the bias are per group.
    const Tensor result = scaled_and_shifted(node, node.opset() < 21 ? normal : reshape(normal, x.shape()));
    return {cast(reshape(result, x.shape()), node.input(0).element())};
}

Tensor layer_norm_result(NodeContext& node, Tensor x, std::size_t axis) {
    Tensors operands{x, cast(node.input(1), x.element())};
    if (const auto bias = node.optional_input(2)) operands.push_back(cast(*bias, x.element()));
    const std::span<Tensor> parameters = std::span(operands).subspan(1);
    if (std::ranges::any_of(parameters, [&](Tensor given) { return given.rank() > x.rank() - axis; })) {
        const Tensor scaled = standardized(x, axis, epsilon_of(node)) * broadcast(parameters[0], x.shape());
        return parameters.size() > 1 ? scaled + broadcast(parameters[1], x.shape()) : scaled;
    }
    for (Tensor& parameter : parameters) parameter = broadcast(parameter, x.dims(axis));
    return apply(Op::layer_norm, operands,
                 {{"axis", static_cast<std::int64_t>(axis)}, {"epsilon", epsilon_of(node)}});
}

Tensors layer_norm(NodeContext& node) {
    const Tensor x = stashed(node);
    const std::size_t axis = node.axis(x, -1);
    const Tensor result = cast(layer_norm_result(node, x, axis), node.input(0).element());
    if (node.output_count() == 1) return {result};
    const Moments moments = moments_of(x, axes_between(axis, x.rank()));
    const DataType type = node.element_type("stash_type", DataType::f32);
    return {result, cast(moments.mean, type), cast(1 / sqrt(moments.variance + epsilon_of(node)), type)};
}

Tensors rms_norm(NodeContext& node) {
    const Tensor x = stashed(node);
    const Tensor scale = node.input(1);
    const Tensor normal = x / root_mean_square(x, node.axis(x, -1), epsilon_of(node));
    return {cast(normal, scale.element()) * broadcast(scale, x.shape())};
}

Tensor lp_norm(NodeContext& node, Tensor x) {
    const Axes axes{node.axis(x, -1)};
    const std::int64_t p = node.integer("p", 2);
    expect(p == 1 || p == 2, "attribute 'p' is ", p, ", not 1 or 2");
    const Tensor norm = p == 1 ? sum(abs(x), axes) : sqrt(sum(x * x, axes));
    return select(equal(norm, 0), 0, x / norm);
}

Tensor mean_variance_norm(NodeContext& node, Tensor x) {
    constexpr double epsilon = 1e-9;
    const Moments moments = moments_of(x, resolve_axes(node.integers("axes", Integers{0, 2, 3}), x.rank()));
    return (x - moments.mean) / (sqrt(moments.variance) + epsilon);
}

}  // namespace

Moments moments_of(Tensor x, const Axes& axes) {
    const Tensor center = mean(x, axes);
    const Tensor deviation = x - center;
    return {center, mean(deviation * deviation, axes)};
}

Tensor root_mean_square(Tensor x, std::size_t axis, double epsilon) {
    return sqrt(mean(x * x, axes_between(axis, x.rank())) + epsilon);
}

Family normalization_operators() {
    return {
        {"BatchNormalization", batch_norm},
        {"GroupNormalization", group_norm},
        {"InstanceNormalization", formula<instance_norm>},
        {"LayerNormalization", layer_norm},
        {"LpNormalization", formula<lp_norm>},
        {"MeanVarianceNormalization", formula<mean_variance_norm>},
        {"RMSNormalization", rms_norm},
    };
}

}  // namespace backplane::core::lowering
