#include "import/operators/attention.hpp"

#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// `x` is heads already, or is split into as many as the attribute says.
Tensor as_heads(NodeContext& node, Tensor x, std::string_view count_attribute) {
    node.ignore({count_attribute});
    if (x.rank() == 4) return x;
    expect(x.rank() == 3, x.type(), " must have 3 or 4 axes");
    return split_heads(x, node.positive(count_attribute));
}

/// Undoes `as_heads`.
Tensor joined_like(Tensor x, Tensor original) {
    return original.rank() == 4 ? x : join_heads(x);
}

/// From opset 24 on, a mask that is too short hides the keys after it.
Tensor padded_mask(NodeContext& node, Tensor bias, const Dim& keys) {
    const std::size_t last = bias.rank() - 1;
    expect(!provably_less(keys, bias.dim(last)), "the mask ", bias.type(), " is longer than the ", keys,
           " keys");
    node.assume_at_most(bias.dim(last), keys);
    return pad(bias, masked_out, Shape(bias.rank(), 0), only_at(last, keys - bias.dim(last), bias.rank(), 0));
}

Tensor with_masks(NodeContext& node, Tensor scores, const Dim& past) {
    if (std::optional<Tensor> mask = node.optional_input(3)) {
        expect(mask->rank() > 0, "the mask has no axes");
        const Tensor bias = mask->element() == DataType::boolean
                                ? select(*mask, scalar_like(scores, 0.0), masked_out)
                                : cast(*mask, scores.element());
        scores = scores +
                 broadcast(node.opset() < 24 ? bias : padded_mask(node, bias, scores.dim(3)), scores.shape());
    }
    const Tensor key = positions(scores, 3);
    if (node.flag("is_causal"))
        scores = select(key <= positions(scores, 2) + scalar_like(key, past), scores, masked_out);
    if (node.optional_input(6)) scores = select(key < placed(node.indices(6), 0, 4), scores, masked_out);
    return scores;
}

Tensor attention_weights(NodeContext& node, Tensor scores) {
    const DataType precision = softmax_precision(node, scores);
    const Tensor weights = cast(softmax_over_keys(widened(cast(scores, precision))), scores.element());
    if (!node.optional_input(3) && !node.optional_input(6)) return weights;
    // A padding token may see no key. Its NaN would spread to real tokens in the next layer.
    return select(equal(reduce(scores, {3}, Combiner::max), masked_out), 0, weights);
}

Tensors attention(NodeContext& node) {
    const DataType type = node.input(0).element();
    expect(node.optional_input(4).has_value() == node.optional_input(5).has_value(),
           "past keys and past values must be given together");
    const Tensor queries = as_heads(node, node.input(0), "q_num_heads");
    const auto after_past = [&](std::size_t current, std::size_t past) {
        const Tensor heads = as_heads(node, node.input(current), "kv_num_heads");
        const std::optional<Tensor> earlier = node.optional_input(past);
        return earlier ? concat({*earlier, heads}, 2) : heads;
    };
    const Tensor keys = after_past(1, 4);
    const Tensor values = after_past(2, 5);
    const std::optional<Tensor> past_keys = node.optional_input(4);

    const Tensor products = attention_scores(queries, keys, given_scale(node));
    const Tensor capped = soft_capped(node, products);
    const Tensor masked = with_masks(node, capped, past_keys ? past_keys->dim(2) : 0);
    const Tensor weights = attention_weights(node, masked);
    const Tensor mixed = weighted_values(weights, values);

    const Tensors stages{products, capped, masked, weights};
    const std::int64_t shown = node.integer("qk_matmul_output_mode", 0);
    expect(shown >= 0 && shown < std::ssize(stages), "attribute 'qk_matmul_output_mode' must be 0 to 3");
    return {joined_like(cast(mixed, type), node.input(0)), keys, values, cast(stages[shown], type)};
}

Tensors rotary_embedding(NodeContext& node) {
    const Tensor x = as_heads(node, node.input(0), "num_heads");
    const std::int64_t asked = node.integer("rotary_embedding_dim", 0);
    const Dim turned = asked != 0 ? asked : x.dim(3);
    const Dim pairs = floor_div(turned, 2);
    node.require_equal(pairs * 2, turned, "the rotated size, made even,");
    const auto table = [&](std::size_t input) {
        Tensor rows = node.input(input);
        if (node.optional_input(3)) rows = take(rows, 0, node.indices(3), Indices::unchecked);
        expect(rows.rank() == 3, "input ", input, " gives ", rows.type(),
               " rather than a row for each token");
        node.require_equal(rows.dim(2), pairs, concatenate("the last axis of input ", input));
        return reshape(rows, {rows.dim(0), rows.dim(1), pairs});
    };
    return {joined_like(rotated(x, table(1), table(2), node.flag("interleaved")), node.input(0))};
}

}  // namespace

Tensor split_heads(Tensor x, const Dim& heads) {
    expect(x.rank() == 3, x.type(), " must have 3 axes");
    const Dim size = floor_div(x.dim(2), heads);
    expect(!provably_less(size * heads, x.dim(2)), x.type(), " does not split into ", heads, " heads");
    return transpose(reshape(x, {x.dim(0), x.dim(1), heads, size}), {0, 2, 1, 3});
}

Tensor join_heads(Tensor x) {
    return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Tensor grouped_product(Tensor x, Tensor shared) {
    const Dim heads = x.dim(1);
    const Dim groups = shared.dim(1);
    const Dim members = heads == groups ? 1 : floor_div(fixed(heads), fixed(groups));
    expect(members * groups == heads, heads, " query heads cannot share ", groups, " key and value heads");
    const Tensor stacked = reshape(x, {x.dim(0), groups, members * x.dim(2), x.dim(3)});
    return reshape(apply(Op::dot, {stacked, shared}), joined({x.dims(0, 3), {shared.dim(3)}}));
}

std::optional<double> given_scale(NodeContext& node) {
    return node.attribute("scale") != nullptr ? std::optional(node.real("scale")) : std::nullopt;
}

std::optional<double> nonzero_scale(NodeContext& node) {
    return node.real("scale", 0) != 0 ? given_scale(node) : std::nullopt;
}

Tensor scaled_queries(Tensor queries, std::optional<double> scale) {
    expect(is_floating(queries.element()), "the queries are ", queries.element(), ", which is no float");
    const Tensor wide = widened(queries);
    return wide * (scale ? scalar_like(wide, *scale) : 1 / sqrt(scalar_like(wide, wide.dim(3))));
}

Tensor attention_scores(Tensor queries, Tensor keys, std::optional<double> scale) {
    const Tensor scaled = scaled_queries(queries, scale);
    return grouped_product(scaled, transpose(cast(keys, scaled.element()), {0, 1, 3, 2}));
}

Tensor soft_capped(NodeContext& node, Tensor scores) {
    const double cap = node.real("softcap", 0);
    return cap > 0 ? tanh(scores / cap) * cap : scores;
}

DataType softmax_precision(NodeContext& node, Tensor scores) {
    const DataType precision = node.element_type("softmax_precision", scores.element());
    expect(is_floating(precision), "attribute 'softmax_precision' is ", precision, ", which is no float");
    return precision;
}

Tensor softmax_over_keys(Tensor scores) {
    return apply(Op::softmax, {scores}, {{"axis", std::int64_t{3}}});
}

Tensor weighted_values(Tensor weights, Tensor values) {
    return grouped_product(weights, cast(values, weights.element()));
}

Tensor rotated(Tensor heads, Tensor cosines, Tensor sines, bool interleaved) {
    const Tensor x = widened(heads);
    const Dim pairs = cosines.dim(2);
    const Dim turned = pairs * 2;
    expect(!provably_less(x.dim(3), turned), "heads of size ", x.dim(3), " do not hold ", pairs, " pairs");
    const auto for_each_head = [&](Tensor table) {
        const Tensor rows = reshape(cast(table, x.element()), joined({{table.dim(0), 1}, table.dims(1)}));
        return broadcast(rows, joined({x.dims(0, 3), {pairs}}));
    };
    const Tensor cosine = for_each_head(cosines);
    const Tensor sine = for_each_head(sines);
    const Tensor real = slice_axis(x, 3, 0, pairs, interleaved ? 2 : 1);
    const Tensor imaginary = interleaved ? slice_axis(x, 3, 1, pairs, 2) : slice_axis(x, 3, pairs, pairs);
    const Tensors parts{placed((cosine * real) - (sine * imaginary), 0, 5),
                        placed((sine * real) + (cosine * imaginary), 0, 5)};
    const Tensor front = reshape(concat(parts, interleaved ? 4 : 3), joined({x.dims(0, 3), {turned}}));
    return cast(concat({front, slice_axis(x, 3, turned, x.dim(3) - turned)}, 3), heads.element());
}

Family attention_operators() {
    return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace backplane::core::lowering
