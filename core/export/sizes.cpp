#include <numeric>

#include "export/emitter.hpp"

// Dimension expressions as values of the model. Each is computed once, as a list of one element.

namespace backplane::core::exporting {
namespace {

/// More are counted by a Range than stored.
constexpr std::int64_t most_stored_numbers = 1 << 16;

}  // namespace

Tensor Emitter::sizes(const Shape& dims) {
    if (std::ranges::all_of(dims, &Dim::is_constant)) return integers(evaluate(dims, {}));
    for (const Scope& scope : scopes_) {
        const auto found = scope.sizes.find(dims);
        if (found == scope.sizes.end()) continue;
        operators_.insert(found->second.operators.begin(), found->second.operators.end());
        return found->second.list;
    }
    Operators earlier = take_operators();
    Tensor list = compute_sizes(dims);
    fresh_.erase(list.name);
    scopes_.back().sizes.try_emplace(dims, KnownSizes{list, operators_});
    operators_.merge(earlier);
    return list;
}

Tensor Emitter::sizes(const Shape& dims, const Shape& shape) {
    if (std::ranges::all_of(dims, &Dim::is_constant)) {
        return constant({DataType::i64, shape}, copy_to_weight<std::int64_t>(evaluate(dims, {})));
    }
    return shape.size() == 1 ? sizes(dims) : reshape(sizes(dims), shape);
}

Tensor Emitter::compute_sizes(const Shape& dims) {
    if (dims.size() == 1) return compute_size(dims.front());
    Tensors parts;
    for (const Dim& dim : dims) parts.push_back(sizes({dim}));
    return apply("Concat", parts, {{"axis", std::int64_t{0}}});
}

Tensor Emitter::compute_size(const Dim& dim) {
    if (const auto found = input_axes_.find(dim); found != input_axes_.end()) {
        const auto [input, axis] = found->second;
        return node("Shape", {inputs_[input]}, {{"start", axis}, {"end", axis + 1}}, {DataType::i64}).front();
    }
    if (const Dim::Atom* atom = dim.as_atom()) return compute_atom(*atom);
    const Dim::Term& term = dim.terms().front();
    if (const Dim rest = dim - Dim(term); rest != 0) return apply("Add", {sizes({Dim(term)}), sizes({rest})});
    const Dim last(Dim::Term{1, {term.factors.back()}});
    const Dim others = term.factors.size() == 1
                           ? Dim(term.coefficient)
                           : Dim(Dim::Term{term.coefficient, {term.factors.begin(), term.factors.end() - 1}});
    return apply("Mul", {sizes({last}), sizes({others})});
}

Tensor Emitter::compute_atom(const Dim::Atom& atom) {
    using Kind = Dim::Atom::Kind;
    if (atom.is_named()) return reshape({symbol_inputs_.at(atom.name), DataType::i64}, {1});
    Tensor left = sizes({atom.left});
    Tensor right = sizes({atom.right});
    if (atom.kind != Kind::floor_div) return apply(atom.kind == Kind::min ? "Min" : "Max", {left, right});
    if (!provably_less(0, atom.right)) {
        const Tensor is_zero = apply("Equal", {right, integers({0})});
        left = apply("Where", {is_zero, right, left});
        right = apply("Where", {is_zero, integers({1}), right});
    }
    // Div rounds towards zero, but Mod's remainder has the divisor's sign.
    if (!provably_at_most(0, atom.left) || !provably_at_most(0, atom.right)) {
        left = apply("Sub", {left, apply("Mod", {left, right})});
    }
    return apply("Div", {left, right});
}

Tensor Emitter::reshape(const Tensor& x, const Shape& shape) {
    SourceAttributes attributes;
    const auto is_positive = [](const Dim& dim) { return provably_less(0, dim); };
    if (!std::ranges::all_of(shape, is_positive)) attributes.emplace("allowzero", std::int64_t{1});
    return apply("Reshape", {x, sizes(shape)}, attributes);
}

Tensor Emitter::numbers(const Shape& shape) {
    const Dim count = product(shape);
    const bool is_fixed = std::ranges::all_of(shape, &Dim::is_constant);
    if (is_fixed && count.offset() <= most_stored_numbers) {
        Integers values(count.offset());
        std::iota(values.begin(), values.end(), 0);
        return constant({DataType::i64, shape}, copy_to_weight<std::int64_t>(values));
    }
    const Tensor list = apply("Range", {sizes({0}, {}), sizes({count}, {}), sizes({1}, {})});
    return shape.size() == 1 ? list : reshape(list, shape);
}

}  // namespace backplane::core::exporting
