#include "interpreter/interpreter.hpp"

#include <backplane/graph/operations.hpp>

#include "interpreter/evaluators.hpp"

namespace backplane::core {
namespace {

struct Row {
    Op op;
    void (*evaluator)(const Evaluation&);
};

/// The operations that are not plain functions of one or two numbers.
constexpr auto rows = std::to_array<Row>({
    {Op::constant, evaluators::constant},
    {Op::iota, evaluators::iota},
    {Op::dim, evaluators::dim},
    {Op::cast, evaluators::cast},
    {Op::bitcast, evaluators::copy},
    {Op::compare, evaluators::compare},
    {Op::select, evaluators::select},
    {Op::reshape, evaluators::copy},
    {Op::transpose, evaluators::transpose},
    {Op::broadcast, evaluators::broadcast},
    {Op::slice, evaluators::slice},
    {Op::pad, evaluators::pad},
    {Op::concat, evaluators::concat},
    {Op::gather, evaluators::gather},
    {Op::scatter, evaluators::scatter},
    {Op::reduce, evaluators::reduce},
    {Op::scan, evaluators::scan},
    {Op::sort, evaluators::sort},
    {Op::dot, evaluators::dot},
    {Op::softmax, evaluators::softmax},
    {Op::layer_norm, evaluators::layer_norm},
    {Op::convolution, evaluators::convolution},
    {Op::max_pool, evaluators::max_pool},
    {Op::average_pool, evaluators::average_pool},
    {Op::branch, evaluators::branch},
    {Op::loop, evaluators::loop},
});

}  // namespace

void interpret(const Evaluation& evaluation) {
    const Node& node = evaluation.node;
    if (node.op == Op::other) return evaluators::custom(evaluation);
    evaluation.cancellation.throw_if_requested();
    // An update of an empty tensor is out of range, which must still be reported.
    if (evaluation.result().count() == 0 && node.op != Op::scatter && !is_control_flow(node.op)) return;

    if (const auto* row = std::ranges::find(rows, node.op, &Row::op); row != rows.end()) {
        row->evaluator(evaluation);
    } else if (evaluation.operands.size() == 1) {
        evaluators::unary(evaluation);
    } else {
        evaluators::binary(evaluation);
    }
}

}  // namespace backplane::core
