#include "passes/shape_folding.hpp"

#include <backplane/graph/operations.hpp>

#include "interpreter/interpreter.hpp"
#include "interpreter/walk.hpp"

namespace backplane::core {
namespace {

using Elements = std::vector<Dim>;

bool is_manageable(const Dim& dim) {
    return !is_larger_than(dim, 64);
}

std::optional<bool> decide(Comparison comparison, const Dim& x, const Dim& y) {
    if (comparison == Comparison::equal || comparison == Comparison::not_equal) {
        if (x != y && !provably_less(x, y) && !provably_less(y, x)) return std::nullopt;
        return (x == y) == (comparison == Comparison::equal);
    }
    const Dim greatest = comparison == Comparison::less ? y - 1 : y;
    if (provably_at_most(x, greatest)) return true;
    if (provably_less(greatest, x)) return false;
    return std::nullopt;
}

std::optional<std::int64_t> sign_of(const Dim& dim) {
    if (provably_at_most(0, dim)) return 1;
    if (provably_at_most(dim, 0)) return -1;
    return std::nullopt;
}

/// Rounding towards zero is rounding the magnitudes down, so both signs must be known.
std::optional<Dim> divide(Op op, const Dim& x, const Dim& y, std::vector<Dim>& requirements) {
    if (y == 0) return 0;
    const auto x_sign = sign_of(x);
    const auto y_sign = sign_of(y);
    if (!x_sign || !y_sign) return std::nullopt;
    requirements.push_back((y * *y_sign) - 1);
    const Dim quotient = floor_div(x * *x_sign, y * *y_sign) * (*x_sign * *y_sign);
    return op == Op::div ? quotient : x - (quotient * y);
}

Dim combine(Combiner combiner, const Dim& x, const Dim& y) {
    if (combiner == Combiner::add) return x + y;
    if (combiner == Combiner::mul) return x * y;
    return combiner == Combiner::min ? min(x, y) : max(x, y);
}

/// `x` holds one element of each operand.
std::optional<Dim> fold_element(const Node& node, const Elements& x, std::vector<Dim>& requirements) {
    switch (node.op) {
        case Op::add: return x[0] + x[1];
        case Op::sub: return x[0] - x[1];
        case Op::mul: return x[0] * x[1];
        case Op::min: return min(x[0], x[1]);
        case Op::max: return max(x[0], x[1]);
        case Op::div:
        case Op::rem: return divide(node.op, x[0], x[1], requirements);
        case Op::neg: return -x[0];
        case Op::abs: return max(x[0], -x[0]);
        case Op::relu: return max(x[0], 0);
        case Op::select: return x[0] == 0 ? x[2] : x[1];  // A bool is never symbolic.
        case Op::compare: return decide(comparison_of(node.attributes), x[0], x[1]);
        case Op::cast:
            if (data_type_in(node.attributes) != DataType::boolean) return x[0];
            return decide(Comparison::not_equal, x[0], 0);
        default: return std::nullopt;
    }
}

std::optional<Elements> fold_pointwise(const Node& node, const std::vector<SymbolicTensor>& operands,
                                       const Integers& sizes, std::vector<Dim>& requirements) {
    if (std::ranges::any_of(operands,
                            [&](const SymbolicTensor& operand) { return operand.sizes != sizes; })) {
        return std::nullopt;
    }
    Elements results;
    for (std::int64_t i = 0; i < element_count(sizes); ++i) {
        Elements arguments;
        for (const SymbolicTensor& operand : operands) arguments.push_back(operand.elements[i]);
        const std::optional<Dim> result = fold_element(node, arguments, requirements);
        if (!result) return std::nullopt;
        results.push_back(*result);
    }
    return results;
}

std::optional<Elements> fold_reduce(const Node& node, const SymbolicTensor& operand, const Integers& sizes) {
    std::vector<std::optional<Dim>> totals(element_count(sizes));
    Walk targets(operand.sizes, strides_of(sizes));
    for (const Dim& element : operand.elements) {
        std::optional<Dim>& total = totals[targets.next()];
        total = total ? combine(combiner_of(node.attributes), *total, element) : element;
        if (!is_manageable(*total)) return std::nullopt;
    }
    Elements results;
    for (const std::optional<Dim>& total : totals) {
        if (!total) return std::nullopt;
        results.push_back(*total);
    }
    return results;
}

/// Numbers the expressions, and lets the interpreter move the numbers.
std::optional<Elements> fold_movement(const Node& node, const std::vector<SymbolicTensor>& operands,
                                      const Integers& sizes) {
    const SymbolValues no_symbols;
    Evaluation evaluation{node, {}, {}, no_symbols, Cancellation()};
    Elements numbered;
    std::vector<Integers> numbers(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
        const bool is_index = node.op == Op::gather && i > 0;
        for (const Dim& element : operands[i].elements) {
            if (is_index && !element.is_constant()) return std::nullopt;
            numbers[i].push_back(is_index ? element.offset() : std::ssize(numbered));
            numbered.push_back(element);
        }
        const std::byte* bytes = std::as_bytes(std::span(numbers[i])).data();
        evaluation.operands.push_back({DataType::i64, operands[i].sizes, bytes});
    }
    Integers moved(element_count(sizes));
    evaluation.results.push_back({DataType::i64, sizes, std::as_writable_bytes(std::span(moved)).data()});
    interpret(evaluation);
    Elements results;
    for (const std::int64_t number : moved) results.push_back(numbered[number]);
    return results;
}

}  // namespace

bool is_shape_type(DataType type) {
    return type == DataType::i64 || type == DataType::i32 || type == DataType::boolean;
}

std::optional<FoldedShape> fold_shape(const Node& node, const std::vector<SymbolicTensor>& operands,
                                      const TensorType& result) {
    const Integers sizes = evaluate(result.shape, {});
    std::vector<Dim> requirements;
    std::optional<Elements> elements;
    if (info(node.op).op_class == OpClass::movement || node.op == Op::gather) {
        elements = fold_movement(node, operands, sizes);
    } else if (node.op == Op::reduce) {
        elements = fold_reduce(node, operands.front(), sizes);
    } else {
        elements = fold_pointwise(node, operands, sizes, requirements);
    }
    if (!elements || !std::ranges::all_of(*elements, is_manageable)) return std::nullopt;

    if (result.element == DataType::i32) {
        for (const Dim& element : *elements) {
            requirements.push_back(std::numeric_limits<std::int32_t>::max() - element);
            requirements.push_back(element - std::numeric_limits<std::int32_t>::min());
        }
    }
    if (std::ranges::any_of(requirements, [](const Dim& dim) { return provably_less(dim, 0); })) {
        return std::nullopt;
    }
    return FoldedShape{std::move(*elements), std::move(requirements)};
}

}  // namespace backplane::core
