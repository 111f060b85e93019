#include "import/operators/attention.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// Queries, keys and values.
using Triple = std::array<Tensor, 3>;

/// What Attention and MultiHeadAttention have in common besides that, at different inputs.
struct Extras {
    std::optional<Tensor> mask;
    std::optional<Tensor> score_bias;
    std::optional<Tensor> past_keys;
    std::optional<Tensor> past_values;
    /// Given if the past is only the start of a buffer.
    std::optional<Tensor> past_length;
};

/// Reads any form of mask, as bools that broadcast against the scores.
Tensor unmasked(NodeContext& node, Tensor given, Tensor scores) {
    expect(is_integer(given.element()), "the mask is ", given.type(), ", not integers");
    if (given.rank() == 4) refuse("a mask of 4 axes");
    expect(given.rank() >= 1 && given.rank() <= 3, "the mask ", given.type(), " must have 1 to 3 axes");
    const Tensor mask = cast(given, DataType::i64);
    if (mask.rank() > 1) {
        const Shape shape = joined({{mask.dim(0)}, Shape(4 - mask.rank(), 1), mask.dims(1)});
        return broadcast(reshape(mask > 0, shape), scores.shape());
    }
    // The ends of the sequences may be followed by their starts, or by offsets that only repeat the ends.
    const Dim batch = scores.dim(0);
    const bool has_starts = mask.dim(0) == batch * 2;
    if (!has_starts && mask.dim(0) != (batch * 3) + 2)
        node.require_equal(mask.dim(0), batch, "the length of the mask");
    const auto bounds = [&](const Dim& first) { return placed(slice_axis(mask, 0, first, batch), 0, 4); };
    const Tensor key = positions(scores, 3);
    return has_starts ? (key < bounds(0)) & (key >= bounds(batch)) : key < bounds(0);
}

Tensor with_masks(NodeContext& node, Tensor scores, const Extras& extras, const Dim& past) {
    if (extras.score_bias)
        scores = scores + broadcast(cast(*extras.score_bias, scores.element()), scores.shape());
    const double penalty = node.real("mask_filter_value", -10000);
    if (extras.mask) scores = select(unmasked(node, *extras.mask, scores), scores, scores + penalty);
    if (!node.flag("unidirectional")) return scores;
    const Tensor query = positions(scores, 2);
    Tensor visible = positions(scores, 3) <= query + scalar_like(query, past);
    // Where keys outnumber queries, ONNX Runtime hides none of them from the last query.
    if (scores.dim(3) != past + scores.dim(2))
        visible = visible | equal(query, scalar_like(query, scores.dim(2) - 1));
    return select(visible, scores, masked_out);
}

/// Gives the outputs of MultiHeadAttention.
Tensors attend(NodeContext& node, const Triple& heads, const Extras& extras) {
    const auto& [queries, new_keys, new_values] = heads;
    const DataType type = queries.element();
    expect(extras.past_keys.has_value() == extras.past_values.has_value(),
           "past keys and past values must be given together");
    Dim past = 0;
    if (extras.past_keys) past = extras.past_length ? dim_in(*extras.past_length) : extras.past_keys->dim(2);
    const auto after_past = [&](const std::optional<Tensor>& earlier, Tensor later) {
        return earlier ? concat({slice_axis(*earlier, 2, 0, past), later}, 2) : later;
    };
    const auto present = [&](const std::optional<Tensor>& buffer, Tensor used) {
        if (!buffer || !extras.past_length) return used;
        return concat({used, slice_axis(*buffer, 2, used.dim(2), buffer->dim(2) - used.dim(2))}, 2);
    };
    const Tensor keys = after_past(extras.past_keys, new_keys);
    const Tensor values = after_past(extras.past_values, new_values);
    const Tensor scores =
        with_masks(node, attention_scores(queries, keys, nonzero_scale(node)), extras, past);
    return {join_heads(cast(weighted_values(softmax_over_keys(scores), values), type)),
            present(extras.past_keys, keys), present(extras.past_values, values), cast(scores, type)};
}

/// One of those that are stacked along `axis`, without that axis.
Tensor unstacked(Tensor stack, std::size_t axis, std::int64_t index, std::int64_t count) {
    expect(stack.rank() == 5 && fixed(stack.dim(axis)) == count, stack.type(), " must have 5 axes, and ",
           count, " elements along axis ", axis);
    return squeeze(slice_axis(stack, axis, index, 1), {axis});
}

Triple projected_heads(NodeContext& node) {
    const Tensor weights = node.input_of_rank(1, 2);
    Tensor all = matrix_product(node.input_of_rank(0, 3), weights);
    if (const auto bias = node.optional_input(2)) all = all + broadcast(*bias, all.shape());

    const std::int64_t width = fixed(all.dim(2));
    const Integers sizes = node.integers("qkv_hidden_sizes", Integers(3, width / 3));
    const auto fits = [&](std::int64_t size) { return size > 0 && size < width; };
    expect(
        sizes.size() == 3 && std::ranges::all_of(sizes, fits) && Dim(sizes[0]) + sizes[1] + sizes[2] == width,
        "the ", width, " columns of the weights do not split into queries, keys and values of sizes ",
        list_text(sizes));
    const auto part = [&](std::int64_t start, std::int64_t size) {
        return split_heads(slice_axis(all, 2, start, size), node.positive("num_heads"));
    };
    return {part(0, sizes[0]), part(sizes[0], sizes[1]), part(sizes[0] + sizes[1], sizes[2])};
}

Tensors attention(NodeContext& node) {
    if (node.flag("do_rotary")) refuse("attribute 'do_rotary'");
    node.ignore({"rotary_embedding_dim"});
    Extras extras{.mask = node.optional_input(3), .score_bias = node.optional_input(5)};
    if (const auto past = node.optional_input(4)) {
        extras.past_keys = unstacked(*past, 0, 0, 2);
        extras.past_values = unstacked(*past, 0, 1, 2);
    }
    node.optional_input(6);  // Without a buffer, it repeats the shape of the past.
    if (node.flag("past_present_share_buffer")) extras.past_length = node.indices(6);
    const Tensors results = attend(node, projected_heads(node), extras);
    if (!node.wants_output(1)) return {results[0]};
    return {results[0], concat({placed(results[1], 1, 5), placed(results[2], 1, 5)}, 0)};
}

Triple given_heads(NodeContext& node) {
    const std::int64_t count = node.positive("num_heads");
    const auto unpacked = [](Tensor packed, std::int64_t index, std::int64_t parts) {
        return transpose(unstacked(packed, 3, index, parts), {0, 2, 1, 3});
    };
    const Tensor first = node.input(0);
    if (first.rank() == 5) return {unpacked(first, 0, 3), unpacked(first, 1, 3), unpacked(first, 2, 3)};
    const Tensor queries = split_heads(first, count);
    const Tensor second = node.input(1);
    if (second.rank() == 5) return {queries, unpacked(second, 0, 2), unpacked(second, 1, 2)};
    if (second.rank() == 4) return {queries, second, node.input(2)};
    return {queries, split_heads(second, count), split_heads(node.input(2), count)};
}

Triple with_bias(NodeContext& node, Triple heads) {
    const std::optional<Tensor> bias = node.optional_input(3);
    if (!bias) return heads;
    // Keys and values that arrive as heads come from a cache, and have had their bias.
    const bool cached = node.optional_input(1) && node.input(1).rank() == 4;
    const auto width = [](Tensor part) { return part.dim(1) * part.dim(3); };
    node.require_equal(bias->dim(0), width(heads[0]) + width(heads[1]) + width(heads[2]),
                       "the length of the bias");
    Dim start = 0;
    for (Tensor& part : std::span(heads).first(cached ? 1 : 3)) {
        part = part + reshape(slice_axis(*bias, 0, start, width(part)), {part.dim(1), 1, part.dim(3)});
        start = start + width(part);
    }
    return heads;
}

Tensors multi_head_attention(NodeContext& node) {
    if (node.optional_input(9)) refuse("input 9, the cache indirection of a beam search,");
    return attend(node, with_bias(node, given_heads(node)),
                  {.mask = node.optional_input(4),
                   .score_bias = node.optional_input(5),
                   .past_keys = node.optional_input(6),
                   .past_values = node.optional_input(7),
                   .past_length = node.optional_input(8)});
}

Tensors rotary_embedding(NodeContext& node) {
    node.ignore({"scale", "is_packed_batching"});  // Neither changes what ONNX Runtime computes.
    const Tensor x = node.input(0);
    const Dim turned = node.input(2).dim(1) * 2;
    const std::int64_t asked = node.integer("rotary_embedding_dim", 0);
    const std::int64_t count = node.integer("num_heads", 0);
    const Tensor heads = x.rank() == 4 ? x : split_heads(x, count > 0 ? count : floor_div(x.dim(2), turned));
    node.require_equal(turned, asked != 0 ? asked : heads.dim(3), "twice the width of the cosine table");

    Tensor places = node.indices(1);
    if (places.rank() < 2) places = placed(as_scalar(places) + node.iota(heads.dim(2)), 1, 2);
    const auto table = [&](std::size_t input) {
        return take(node.input(input), 0, places, Indices::unchecked);
    };
    const Tensor result = rotated(heads, table(2), table(3), node.flag("interleaved"));
    return {x.rank() == 4 ? result : join_heads(result)};
}

}  // namespace

Family microsoft_attention_operators() {
    return {
        {"Attention", attention, 1, microsoft_domain},
        {"GroupQueryAttention", group_query_attention, 1, microsoft_domain},
        {"MultiHeadAttention", multi_head_attention, 1, microsoft_domain},
        {"RotaryEmbedding", rotary_embedding, 1, microsoft_domain},
    };
}

}  // namespace backplane::core::lowering
