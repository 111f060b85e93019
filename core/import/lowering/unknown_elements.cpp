#include "import/lowering/unknown_elements.hpp"

#include "passes/shape_folding.hpp"

namespace backplane::core::lowering {
namespace {

constexpr std::int64_t most_elements_of_a_shape = 16;

/// Calls `descends` once for each value that is reached, and goes on to its operands if that says so.
void walk_back(FoldingBuilder& builder, std::vector<ValueId> pending,
               const std::function<bool(ValueId)>& descends) {
    for (std::set<ValueId> seen; !pending.empty();) {
        const ValueId value = pending.back();
        pending.pop_back();
        if (!seen.insert(value).second || !descends(value)) continue;
        if (const Node* node = builder.producer(value))
            pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    }
}

/// Whether `value` is arithmetic on shapes, which would fold if its operands were known. Counting a mask is
/// not: each mask would be a case of its own.
bool waits_for_its_operands(FoldingBuilder& builder, ValueId value) {
    constexpr std::array arithmetic{Op::add, Op::sub, Op::mul,  Op::div,    Op::rem,     Op::neg,
                                    Op::min, Op::max, Op::cast, Op::select, Op::compare, Op::gather};
    const Node* node = builder.producer(value);
    if (node == nullptr || (node->op == Op::cast && builder.element(node->inputs[0]) == DataType::boolean))
        return false;
    const auto looks_like_shape = [&](ValueId operand) {
        return is_shape_type(builder.element(operand)) && builder.type(operand).is_static() &&
               builder.type(operand).element_count().offset() <= most_elements_of_a_shape;
    };
    const auto is_known = [&](ValueId operand) { return builder.known_dims(operand).has_value(); };
    return (std::ranges::count(arithmetic, node->op) != 0 || info(node->op).op_class == OpClass::movement) &&
           looks_like_shape(value) && std::ranges::all_of(node->inputs, looks_like_shape) &&
           !std::ranges::all_of(node->inputs, is_known);
}

std::vector<ValueId> unknown_sizes(FoldingBuilder& builder, ValueId needed) {
    std::vector<ValueId> sizes;
    walk_back(builder, {needed}, [&](ValueId value) {
        if (builder.known_dims(value)) return false;
        if (builder.known_constant(value)) fail(ErrorCode::invalid_model, "a size or an axis is too large");
        if (waits_for_its_operands(builder, value)) return true;
        sizes.push_back(value);
        return false;
    });
    return sizes;
}

void collect_symbols_of(const Node& node, std::set<std::string>& symbols) {
    for (const auto& attribute : node.attributes) {
        if (const auto* dims = std::get_if<Shape>(&attribute.second)) {
            for (const Dim& dim : *dims) collect_symbols(dim, symbols);
        }
    }
}

}  // namespace

Prerequisites prerequisites_of(FoldingBuilder& builder, const UnknownElements& unknown,
                               std::span<const ValueId> operands) {
    std::vector<bool> lasts(builder.graph().values.size(), false);
    walk_back(builder, {operands.begin(), operands.end()},
              [&](ValueId value) { return lasts[value] = true; });

    if (unknown.form == UnknownElements::Form::sizes) {
        std::vector<ValueId> sizes = unknown_sizes(builder, unknown.value);
        if (std::ranges::all_of(sizes, [&](ValueId size) -> bool { return lasts[size]; })) return {sizes};
    }
    Prerequisites needed{.form = UnknownElements::Form::numbers};
    walk_back(builder, {unknown.value}, [&](ValueId value) {
        if (lasts[value] && builder.needs_a_run(value)) {
            needed.values.push_back(value);
            return false;
        }
        if (const Node* node = builder.producer(value)) collect_symbols_of(*node, needed.symbols);
        return true;
    });
    if (needed.values.empty() && needed.symbols.empty())
        fail(ErrorCode::unsupported, "it needs the elements of a tensor that it computes only in a run");
    return needed;
}

}  // namespace backplane::core::lowering
