#include "import/operators/normalizations.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// Input `index` as a vector along the last axis of `x`, and of its element type.
Tensor per_feature(NodeContext& node, std::size_t index, Tensor x) {
    const Tensor values = node.input_of_rank(index, 1);
    expect(x.rank() > 0, x.type(), " has no axes");
    node.require_equal(values.dim(0), x.dim(x.rank() - 1), concatenate("the length of input ", index));
    return broadcast(cast(values, x.element()), x.dims(x.rank() - 1));
}

Tensor with_bias(NodeContext& node, std::size_t index, Tensor x) {
    return node.optional_input(index) ? x + per_feature(node, index, x) : x;
}

template <bool approximate>
Tensor gelu(NodeContext& node, Tensor x) {
    return apply(Op::gelu, {with_bias(node, 1, x)}, {{"approximate", std::int64_t{approximate}}});
}

Tensor quick_gelu(NodeContext& node, Tensor x) {
    return x * sigmoid(x * node.real("alpha", 1.702));
}

Tensors fused_matmul(NodeContext& node) {
    const auto arranged = [&](std::size_t index, bool batch_follows_rows, bool transposed) {
        const Tensor x = node.input(index);
        if (x.rank() < 2) return x;
        Axes order = axes_between(0, x.rank());
        if (batch_follows_rows) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
        if (transposed) std::swap(order[x.rank() - 2], order.back());
        return transpose(x, order);
    };
    const Tensor left = arranged(0, node.flag("transBatchA"), node.flag("transA"));
    const Tensor right = arranged(1, node.flag("transBatchB"), node.flag("transB"));
    expect(is_floating(left.element()), "input 0 is ", left.element(), ", which is no float");
    // A product that is about to be scaled down may not fit a 16-bit float.
    const double alpha = node.real("alpha", 1);
    if (alpha == 1) return {matrix_product(left, right)};
    return {cast(matrix_product(widened(left), widened(right)) * alpha, left.element())};
}

double epsilon_of(NodeContext& node) {
    return node.real("epsilon", 1e-12);
}

/// Over the last axis. The input after the scale is the optional shift.
Tensor layer_normalized(NodeContext& node, Tensor x, std::size_t scale) {
    Tensors operands{x, per_feature(node, scale, x)};
    if (node.optional_input(scale + 1)) operands.push_back(per_feature(node, scale + 1, x));
    return apply(Op::layer_norm, operands,
                 {{"axis", static_cast<std::int64_t>(x.rank() - 1)}, {"epsilon", epsilon_of(node)}});
}

Tensor with_skip(NodeContext& node, std::size_t bias) {
    const Tensor x = widened(node.input(0));
    expect(x.rank() > 0, x.type(), " has no axes");
    return with_bias(node, bias, x + broadcast(cast(node.input(1), x.element()), x.shape()));
}

Tensors skip_outputs(NodeContext& node, Tensor result, Tensor center, Tensor spread, Tensor total) {
    const DataType type = node.input(0).element();
    return {cast(result, type), cast(center, DataType::f32), cast(1 / spread, DataType::f32),
            cast(total, type)};
}

Tensors skip_layer_norm(NodeContext& node) {
    const Tensor total = with_skip(node, 4);
    const Moments moments = moments_of(total, {total.rank() - 1});
    return skip_outputs(node, layer_normalized(node, total, 2), moments.mean,
                        sqrt(moments.variance + epsilon_of(node)), total);
}

Tensors skip_simplified_layer_norm(NodeContext& node) {
    const Tensor total = with_skip(node, 3);
    const Tensor spread = root_mean_square(total, total.rank() - 1, epsilon_of(node));
    return skip_outputs(node, total / spread * per_feature(node, 2, total),
                        broadcast(scalar_like(spread, 0.0), spread.shape()), spread, total);
}

/// Unlike RMSNormalization, it scales before it rounds to the type of the result.
Tensors simplified_layer_norm(NodeContext& node) {
    const DataType stash = node.element_type("stash_type", DataType::f32);
    const Tensor x = stash == DataType::f64 ? cast(node.input(0), stash) : widened(node.input(0));
    const Tensor spread = root_mean_square(x, node.axis(x, -1), node.real("epsilon", 1e-5));
    const Tensor scale = node.input(1);
    return {cast(x / spread * broadcast(cast(scale, x.element()), x.shape()), scale.element()),
            cast(1 / spread, stash)};
}

Tensors embed_layer_norm(NodeContext& node) {
    node.ignore({"mask_index_type"});
    const Tensor words = node.indices(0);
    expect(words.rank() == 2, "the word ids are ", node.input(0).type(), ", not [batch, tokens]");
    const auto rows = [&](std::size_t table, Tensor ids) {
        const Tensor matrix = node.input_of_rank(table, 2);
        return widened(take(matrix, 0, broadcast(ids, words.shape()), Indices::unchecked));
    };
    Tensor total = rows(2, words) + rows(3, node.optional_input(8) ? node.indices(8) : positions(words, 1));
    if (node.optional_input(1) || node.optional_input(4)) total = total + rows(4, node.indices(1));

    const Tensor mask = node.optional_input(7) ? node.indices(7) : scalar_like(words, 0.0);
    const Tensor lengths = sum(cast(equal(broadcast(mask, words.shape()), 1), DataType::i32), {1});
    const DataType type = node.input(2).element();
    return {cast(layer_normalized(node, total, 5), type), squeeze(lengths, {1}), cast(total, type)};
}

}  // namespace

Family microsoft_layer_operators() {
    return {
        {"BiasGelu", formula<gelu<false>>, 1, microsoft_domain},
        {"EmbedLayerNormalization", embed_layer_norm, 1, microsoft_domain},
        {"FastGelu", formula<gelu<true>>, 1, microsoft_domain},
        {"FusedMatMul", fused_matmul, 1, microsoft_domain},
        {"Gelu", formula<gelu<false>>, 1, microsoft_domain},
        {"QuickGelu", formula<quick_gelu>, 1, microsoft_domain},
        // ONNX Runtime registers this one in the default domain.
        {"SimplifiedLayerNormalization", simplified_layer_norm},
        {"SkipLayerNormalization", skip_layer_norm, 1, microsoft_domain},
        {"SkipSimplifiedLayerNormalization", skip_simplified_layer_norm, 1, microsoft_domain},
    };
}

}  // namespace backplane::core::lowering
