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
    for (const std::size_t input : {0, 1, 2})
        expect(node.input(input).rank() == 4, "input ", input, " is ", node.input(input).type(),
               ", but must have 4 axes");
    const Tensor products = attention_scores(node.input(0), node.input(1), given_scale(node));
    const DataType precision = node.element_type("softmax_precision", products.element());
    expect(is_floating(precision), "attribute 'softmax_precision' is ", precision, ", which is no float");

    const Tensor scores = modified(node, "score_mod", cast(products, precision));
    const Tensor weights = modified(node, "prob_mod", cast(softmax_over_keys(widened(scores)), precision));
    return {cast(weighted_values(widened(weights), node.input(2)), node.input(0).element())};
}

}  // namespace

Family preview_operators() {
    return {{"FlexAttention", flex_attention, 1, preview_domain}};
}

}  // namespace backplane::core::lowering
