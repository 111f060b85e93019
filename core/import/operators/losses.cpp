#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

/// The classes are along axis 1 of `log_probabilities`.
Tensor likelihood_loss(NodeContext& node, Tensor log_probabilities) {
    const Tensor scores = widened(log_probabilities);
    const Tensor labels = broadcast(node.indices(1), joined({{scores.dim(0)}, scores.dims(2)}));
    const Tensor counted = node.attribute("ignore_index")
                               ? not_equal(labels, scalar_like(labels, Dim(node.integer("ignore_index"))))
                               : broadcast(node.scalar(DataType::boolean, 1), labels.shape());
    const Tensor classes = select(counted, labels, 0);

    Integers sources(scores.rank());
    std::iota(sources.begin() + 1, sources.end(), 0);
    sources[1] = by_index;
    const Tensor picked = gather(scores, sources, {classes}, labels.shape(), Indices::unchecked);
    const Tensor weights = node.optional_input(2)
                               ? take(widened(node.input_of_rank(2, 1)), 0, classes, Indices::unchecked)
                               : scalar_like(scores, 1.0);
    const Tensor losses = select(counted, -picked * weights, 0);

    const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
    const auto total = [](Tensor x) { return as_scalar(sum(x, axes_between(0, x.rank()))); };
    Tensor loss = reduction == "none" ? losses : total(losses);
    if (reduction == "mean") loss = loss / total(select(counted, weights, 0));
    return cast(loss, node.input(0).element());
}

Tensors negative_log_likelihood(NodeContext& node) {
    return {likelihood_loss(node, node.input(0))};
}

Tensors softmax_cross_entropy(NodeContext& node) {
    const Tensor scores = node.input(0);
    const Tensor log_probabilities = log_softmax(widened(scores), resolve_axis(1, scores.rank()));
    return {likelihood_loss(node, log_probabilities), cast(log_probabilities, scores.element())};
}

}  // namespace

Family loss_operators() {
    return {
        {"NegativeLogLikelihoodLoss", negative_log_likelihood},
        {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
    };
}

}  // namespace backplane::core::lowering
