#include "passes/peepholes.hpp"

namespace backplane::core {
namespace {

using Replacement = std::optional<ValueId>;

/// The operand of the node that computes `value`, if that is an `op`.
Replacement source_of(FoldingBuilder& builder, ValueId value, Op op) {
    const Node* node = builder.producer(value);
    return node != nullptr && node->op == op ? Replacement(node->inputs.front()) : std::nullopt;
}

bool does_nothing(const Node& node, const TensorType& operand, const TensorType& result) {
    if (operand != result) return false;
    switch (node.op) {
        case Op::cast:
        case Op::bitcast:
        case Op::reshape:
        case Op::broadcast:
        case Op::pad:
        case Op::concat: return true;
        case Op::transpose: return std::ranges::is_sorted(node.integers("order"));
        case Op::slice: return node.integers("steps") == Integers(result.rank(), 1);
        default: return false;
    }
}

Replacement simplify_reshape(FoldingBuilder& builder, ValueId x, const TensorType& result) {
    const Node* producer = builder.producer(x);
    if (producer != nullptr && producer->op == Op::constant && result.is_static()) {
        return builder.constant(result, producer->weight);
    }
    const Replacement source = source_of(builder, x, Op::reshape);
    return source ? Replacement(builder.reshape(*source, result.shape)) : std::nullopt;
}

Replacement simplify_transpose(FoldingBuilder& builder, const Node& node) {
    const Replacement source = source_of(builder, node.inputs.front(), Op::transpose);
    if (!source) return std::nullopt;
    const Integers& inner = builder.producer(node.inputs.front())->integers("order");
    Integers order;
    for (const std::int64_t axis : node.integers("order")) order.push_back(inner[axis]);
    return builder.transpose(*source, std::move(order));
}

/// However one repeated element is rearranged, it is still that element repeated.
Replacement move_repeated_element(FoldingBuilder& builder, ValueId x, const TensorType& result) {
    const Replacement source = source_of(builder, x, Op::broadcast);
    if (!source || builder.type(*source).element_count() != 1) return std::nullopt;
    return builder.broadcast(builder.reshape(*source, {}), result.shape);
}

Replacement drop_empty_parts(FoldingBuilder& builder, const Node& node) {
    const auto axis = static_cast<std::size_t>(node.integer("axis"));
    std::vector<ValueId> parts = node.inputs;
    std::erase_if(parts, [&](ValueId part) { return builder.graph().shape(part)[axis] == 0; });
    if (parts.empty() || parts.size() == node.inputs.size()) return std::nullopt;
    return builder.concat(std::move(parts), axis);
}

/// Computes once along the axes that every operand repeats.
Replacement work_before_broadcasting(FoldingBuilder& builder, const Node& node, const TensorType& result) {
    std::vector<ValueId> sources;
    Shape smaller(result.rank(), 1);
    for (const ValueId input : node.inputs) {
        const Replacement source = source_of(builder, input, Op::broadcast);
        if (!source) return std::nullopt;
        sources.push_back(*source);
        for (std::size_t axis = 0; axis < smaller.size(); ++axis) {
            if (builder.graph().shape(*source)[axis] != 1) smaller[axis] = result.shape[axis];
        }
    }
    if (smaller == result.shape) return std::nullopt;
    for (ValueId& source : sources) source = builder.broadcast(source, smaller);
    return builder.broadcast(builder.apply(node.op, std::move(sources), node.attributes), result.shape);
}

}  // namespace

std::optional<ValueId> apply_peepholes(FoldingBuilder& builder, const Node& node, const TensorType& result) {
    if (node.inputs.empty()) return std::nullopt;
    const ValueId x = node.inputs.front();
    if (does_nothing(node, builder.graph().type(x), result)) return x;
    if (is_pointwise(node.op)) return work_before_broadcasting(builder, node, result);
    if (node.op == Op::concat) return drop_empty_parts(builder, node);
    if (node.op == Op::broadcast) {
        const Replacement source = source_of(builder, x, Op::broadcast);
        return source ? Replacement(builder.broadcast(*source, result.shape)) : std::nullopt;
    }
    if (node.op != Op::reshape && node.op != Op::transpose && node.op != Op::slice) return std::nullopt;
    if (const Replacement repeated = move_repeated_element(builder, x, result)) return repeated;
    if (node.op == Op::reshape) return simplify_reshape(builder, x, result);
    return node.op == Op::transpose ? simplify_transpose(builder, node) : std::nullopt;
}

}  // namespace backplane::core
