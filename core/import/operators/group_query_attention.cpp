#include "import/lowering/structured.hpp"
#include "import/operators/attention.hpp"
#include "import/operators/normalizations.hpp"

// Each sequence of the batch has a length of its own, which is data. So the new keys are scattered into the
// cache, and one graph serves prompts and single steps, and caches that grow or have a fixed capacity.

namespace backplane::core::lowering {
namespace {

/// The inputs by position.
struct Input {
    enum : std::uint8_t {
        queries,
        keys,
        values,
        past_keys,
        past_values,
        last_positions,
        total_length,
        cosines,
        sines,
        position_ids,
        score_bias,
        sinks,
        key_scale,
        value_scale,
        query_norm,
        key_norm,
        token_counts,
    };
};

struct Heads {
    Tensor queries;
    Tensor keys;
    Tensor values;
};

/// Where each sequence's new tokens lie, as i64 `[batch, 1, 1, 1]`. Tokens that fall after `end` are padding.
struct Span {
    Tensor start;
    Tensor end;
    Dim longest;  ///< No `end` is greater.

    /// Of the tokens along axis 2 of `x`.
    [[nodiscard]] Tensor places(Tensor x) const { return start + positions(x, 2); }
};

void refuse_special_caches(NodeContext& node) {
    if (node.flag("sliding_window_cache")) refuse("attribute 'sliding_window_cache'");
    node.ignore({"kv_cache_bit_width"});
    for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
        if (node.get<std::string>(name, "NONE") != "NONE") refuse("a quantised cache");
    }
}

Heads new_heads(NodeContext& node) {
    const std::int64_t own = node.positive("num_heads");
    const std::int64_t shared = node.positive("kv_num_heads");
    if (node.optional_input(Input::keys) || node.optional_input(Input::values)) {
        return {split_heads(node.input(Input::queries), own), split_heads(node.input(Input::keys), shared),
                split_heads(node.input(Input::values), shared)};
    }
    const Tensor packed = split_heads(node.input(Input::queries), Dim(own) + shared + shared);
    return {slice_axis(packed, 1, 0, own), slice_axis(packed, 1, own, shared),
            slice_axis(packed, 1, own + shared, shared)};
}

Span span_of(NodeContext& node, Tensor queries) {
    const auto per_sequence = [&](std::size_t input) {
        const Tensor numbers = node.indices(input);
        node.require_equal(numbers.type().element_count(), queries.dim(0),
                           concatenate("the length of input ", input));
        return reshape(numbers, {queries.dim(0), 1, 1, 1});
    };
    const Tensor end = per_sequence(Input::last_positions) + 1;
    const Tensor count = node.optional_input(Input::token_counts) ? per_sequence(Input::token_counts)
                                                                  : scalar_like(end, queries.dim(2));
    return {maximum(end - count, 0), end, dim_in(node.input(Input::total_length))};
}

Heads with_norms(NodeContext& node, const Heads& heads) {
    node.ignore({"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
    if (!node.optional_input(Input::query_norm) && !node.optional_input(Input::key_norm)) return heads;
    const auto normalized = [&](Tensor given, std::size_t weight, std::string_view epsilon) {
        const Tensor x = widened(given);
        const Tensor spread = root_mean_square(x, 3, node.real(epsilon, node.real("qk_norm_epsilon", 1e-6)));
        return cast(x / spread * broadcast(cast(node.input(weight), x.element()), x.shape()),
                    given.element());
    };
    return {normalized(heads.queries, Input::query_norm, "q_norm_epsilon"),
            normalized(heads.keys, Input::key_norm, "k_norm_epsilon"), heads.values};
}

/// `[batch, tokens]`.
Tensor rotary_places(NodeContext& node, Tensor queries, const Span& span) {
    if (!node.optional_input(Input::position_ids)) return squeeze(span.places(queries), {1, 3});
    const Tensor given = node.indices(Input::position_ids);
    expect(given.rank() == 2, "the position ids are ", given.type(), ", not [batch, tokens]");
    if (node.optional_input(Input::token_counts)) return given;
    // A first prompt counts on from the very first id.
    const Tensor counted = slice(given, {0, 0}, {1, 1}, {1, 1}) + placed(node.iota(queries.dim(2)), 1, 2);
    return select(equal(scalar_like(given, span.longest), scalar_like(given, queries.dim(2))), counted,
                  given);
}

Heads with_rotation(NodeContext& node, const Heads& heads, const Span& span) {
    const bool interleaved = node.flag("rotary_interleaved");
    for (const std::size_t input : {Input::cosines, Input::sines, Input::position_ids})
        node.optional_input(input);
    if (!node.flag("do_rotary")) return heads;
    const Tensor places = rotary_places(node, heads.queries, span);
    const Tensor cosines = take(node.input(Input::cosines), 0, places, Indices::unchecked);
    const Tensor sines = take(node.input(Input::sines), 0, places, Indices::unchecked);
    return {rotated(heads.queries, cosines, sines, interleaved),
            rotated(heads.keys, cosines, sines, interleaved), heads.values};
}

/// With zeros for the padding, where a node says how much of that there is.
Tensor without_padding(NodeContext& node, Tensor x, const Span& span) {
    return node.optional_input(Input::token_counts) ? select(span.places(x) < span.end, x, 0) : x;
}

/// Zeros follow the new tokens: a NaN in the unused part of a buffer would survive its weight of 0.
Tensor updated_cache(NodeContext& node, std::size_t input, Tensor added, const Span& span) {
    const Tensor past =
        node.optional_input(input) ? node.input_of_rank(input, 4) : slice_axis(added, 2, 0, 0);
    for (const std::size_t axis : {0, 1, 3})
        node.require_equal(past.dim(axis), added.dim(axis), concatenate("axis ", axis, " of input ", input));
    const Dim growth = max(span.longest - past.dim(2), 0);
    const Tensor room = pad(past, 0, Shape(4, 0), only_at(2, growth, 4, 0));
    const Tensor kept = select(positions(room, 2) < span.start, room, 0);
    return scatter(kept, {0, 1, by_index, 3}, {span.places(added)}, without_padding(node, added, span),
                   Combiner::replace);
}

Tensor visible_keys(NodeContext& node, Tensor scores, const Span& span) {
    const bool causal = node.flag("causal", true);
    const std::int64_t window = node.integer("local_window_size", -1);
    expect(causal || window <= 0, "attribute 'local_window_size' needs causal attention");
    const Tensor key = positions(scores, 3);
    const Tensor stop = causal ? minimum(span.places(scores) + 1, span.end) : span.end;
    return window > 0 ? (key < stop) & (stop - key <= scalar_like(key, Dim(window))) : key < stop;
}

/// A sink is the score of one more key, which has no value.
Tensor weights_beside_sinks(NodeContext& node, Tensor scores) {
    const bool smooth = node.integer("smooth_softmax", 0) == 1;
    const std::optional<Tensor> sinks = node.optional_input(Input::sinks);
    if (!smooth && !sinks) return softmax_over_keys(scores);
    const Tensor sink = sinks ? placed(cast(*sinks, scores.element()), 1, 4) : scalar_like(scores, 0.0);
    const Tensor extended = concat({scores, broadcast(sink, joined({scores.dims(0, 3), {1}}))}, 3);
    return slice_axis(softmax_over_keys(extended), 3, 0, scores.dim(3));
}

}  // namespace

Tensors group_query_attention(NodeContext& node) {
    refuse_special_caches(node);
    const DataType type = node.input(Input::queries).element();
    expect(node.optional_input(Input::past_keys).has_value() ==
               node.optional_input(Input::past_values).has_value(),
           "past keys and past values must be given together");
    const Heads given = new_heads(node);
    if (provably_less(given.keys.dim(2), given.queries.dim(2))) refuse("having fewer new keys than queries");
    node.require_equal(given.keys.dim(2), given.queries.dim(2), "the number of new keys");
    const Span span = span_of(node, given.queries);
    const Heads heads = with_rotation(node, with_norms(node, given), span);
    const Tensor keys = updated_cache(node, Input::past_keys, heads.keys, span);
    const Tensor values = updated_cache(node, Input::past_values, heads.values, span);
    const auto in_use = [&](Tensor cache) { return slice_axis(cache, 2, 0, span.longest); };

    Tensor scores = soft_capped(node, attention_scores(heads.queries, in_use(keys), nonzero_scale(node)));
    if (const auto bias = node.optional_input(Input::score_bias))
        scores = scores + broadcast(cast(*bias, scores.element()), scores.shape());
    const Tensor visible = visible_keys(node, scores, span);
    const Tensor weights = weights_beside_sinks(node, select(visible, scores, masked_out));
    // A sequence of no tokens has no key to see.
    const Tensor mixed = select(span.end > 0, weighted_values(weights, in_use(values)), 0);

    Tensors results{join_heads(cast(without_padding(node, mixed, span), type)), keys, values};
    const std::int64_t shown = node.integer("qk_output", 0);
    expect(shown >= 0 && shown <= 2, "attribute 'qk_output' must be 0 to 2");
    if (shown != 0) results.push_back(cast(shown == 1 ? select(visible, scores, 0) : weights, type));
    return results;
}

}  // namespace backplane::core::lowering
