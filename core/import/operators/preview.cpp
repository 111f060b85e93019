#include "import/operators/attention.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

constexpr std::string_view preview_domain = "ai.onnx.preview";

/// What the graph in `attribute`, if there is one, makes of `x`.
Tensor modified(NodeContext& node, std::string_view attribute, Tensor x) {
    const std::optional<Tensors> results = node.call(attribute, {x});
    if (!results) return x;
    expect(results->size() == 1, "'", attribute, "' must have 1 output, but has ", results->size());
    const Tensor result = results->front();
    expect(result.element() == x.element() && result.rank() == x.rank(), "'", attribute, "' turns ", x.type(),
           " into ", result.type());
    return broadcast(result, x.shape());
}

Tensors flex_attention(NodeContext& node) {
    const Tensor queries = node.input_of_rank(0, 4);
    const Tensor keys = node.input_of_rank(1, 4);
    const Tensor values = node.input_of_rank(2, 4);
    const Tensor products = attention_scores(queries, keys, given_scale(node));
    const DataType precision = softmax_precision(node, products);

    const Tensor scores = modified(node, "score_mod", cast(products, precision));
    const Tensor weights = modified(node, "prob_mod", cast(softmax_over_keys(widened(scores)), precision));
    return {cast(weighted_values(widened(weights), values), queries.element())};
}

}  // namespace

Family preview_operators() {
    return {{"FlexAttention", flex_attention, 1, preview_domain}};
}

}  // namespace backplane::core::lowering
