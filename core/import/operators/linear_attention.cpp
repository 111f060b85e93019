#include "import/lowering/repeat.hpp"
#include "import/operators/attention.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// All are heads, of the type in which the state is kept.
struct Tokens {
    Tensor queries;
    Tensor keys;
    Tensor values;
    std::optional<Tensor> retention;  ///< What a step leaves of each row of the state.
    std::optional<Tensor> rate;       ///< How far the delta rule moves the state towards a value.
};

Tokens read_tokens(NodeContext& node) {
    const std::string_view rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
    const Tensor queries =
        scaled_queries(split_heads(node.input(0), node.positive("q_num_heads")), nonzero_scale(node));
    const std::int64_t shared = node.positive("kv_num_heads");
    const auto heads = [&](std::size_t input, const Dim& count) {
        const Tensor x = split_heads(cast(node.input(input), queries.element()), count);
        for (const std::size_t axis : {0, 2})
            node.require_equal(x.dim(axis), queries.dim(axis),
                               concatenate("a leading axis of input ", input));
        return x;
    };
    const auto is_needed = [&](bool needed, std::size_t input, std::string_view name) {
        expect(node.optional_input(input).has_value() == needed, "the update rule '", rule,
               needed ? "' needs" : "' does not take", " the input '", name, "'");
        return needed;
    };
    Tokens tokens{.queries = queries, .keys = heads(1, shared), .values = heads(2, shared)};
    if (is_needed(rule.starts_with("gated"), 4, "decay")) tokens.retention = exp(heads(4, shared));
    if (is_needed(rule.ends_with("delta"), 5, "beta")) tokens.rate = heads(5, node.input(5).dim(2));
    return tokens;
}

/// The state is `[batch, heads, key size, value size]`.
Iteration advance(const Tokens& tokens, Tensor number, Tensor state) {
    const auto row = [&](Tensor x) { return take(x, 2, placed(number, 0, 1), Indices::in_range); };
    const auto column = [&](Tensor x) { return broadcast(transpose(row(x), {0, 1, 3, 2}), state.shape()); };
    if (tokens.retention) state = state * column(*tokens.retention);
    Tensor value = row(tokens.values);
    if (tokens.rate) {
        const Tensor recalled = apply(Op::dot, {row(tokens.keys), state});
        value = broadcast(row(*tokens.rate), value.shape()) * (value - recalled);
    }
    state = state + (column(tokens.keys) * value);
    return {.state = {state},
            .rows = {squeeze(join_heads(grouped_product(row(tokens.queries), state)), {1})}};
}

Tensors linear_attention(NodeContext& node) {
    node.ignore({"chunk_size"});
    const DataType type = node.input(0).element();
    const Tokens tokens = read_tokens(node);
    const Tensor past = node.optional_input(3).value_or(node.scalar(type, 0));
    const Shape shape = joined({tokens.keys.dims(0, 2), {tokens.keys.dim(3), tokens.values.dim(3)}});
    const Tensor initial = broadcast(cast(past, tokens.queries.element()), shape);

    const Iteration result =
        repeat(tokens.queries.dim(2), {initial},
               [&](Tensor number, const Tensors& state) { return advance(tokens, number, state.front()); });
    return {cast(transpose(result.rows.front(), {1, 0, 2}), type),
            cast(result.state.front(), past.element())};
}

}  // namespace

Family linear_attention_operators() {
    return {{"LinearAttention", linear_attention}};
}

}  // namespace backplane::core::lowering
