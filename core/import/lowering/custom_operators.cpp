#include "import/lowering/custom_operators.hpp"

#include "import/lowering/node_context.hpp"
#include "passes/custom_nodes.hpp"

namespace backplane::core::lowering {
namespace {

Attributes attributes_from(const SourceNode& node) {
    Attributes attributes;
    for (const auto& entry : node.attributes) {
        const auto take = [&]<typename T>(const T& value) {
            if constexpr (std::is_constructible_v<AttributeValue, std::in_place_type_t<T>, T>) {
                attributes.emplace(entry.first, value);
            } else {
                fail(ErrorCode::unsupported, "attribute '", entry.first,
                     "' must be a number, a list of numbers or a text. Give a tensor as an input");
            }
        };
        std::visit(take, entry.second);
    }
    return attributes;
}

/// An operator that cannot work with symbols is asked again once they are known.
DefinedNode define(FoldingBuilder& builder, const OperatorSource& source, const Node& node,
                   std::int64_t version) try {
    return define_custom_node(source, builder, node, version);
} catch (const Error& error) {
    std::set<std::string> symbols;
    for (const ValueId operand : node.inputs) {
        for (const Dim& dim : builder.shape(operand)) collect_symbols(dim, symbols);
    }
    if (error.code() != ErrorCode::unsupported || symbols.empty()) throw;
    throw NeedsSpecialization(error.what(), {.symbols = std::move(symbols)});
}

}  // namespace

Tensors lower_custom(FoldingBuilder& builder, const OperatorSource& source, const SourceNode& node,
                     std::vector<std::optional<Tensor>> operands) {
    expect(node.opset != 0, "the model does not import the domain '", node.domain, "'");
    while (!operands.empty() && !operands.back()) operands.pop_back();
    Node call{
        .other_name = full_name_of(node), .attributes = attributes_from(node), .origins = builder.origins()};
    for (const std::optional<Tensor>& operand : operands) {
        if (!operand)
            refuse("omitting input ", call.inputs.size(), " of a custom operator, before one that is given,");
        call.inputs.push_back(operand->id());
    }
    DefinedNode defined = define(builder, source, call, node.opset);
    for (const Dim& requirement : defined.requirements) builder.require_nonnegative(requirement);
    std::vector<Value> results;
    results.reserve(defined.results.size());
    for (TensorType& type : defined.results) results.push_back({std::move(type), {}, {}});
    return tensors_of(builder,
                      append_unchecked(builder.graph(), std::move(defined.node), std::move(results)));
}

}  // namespace backplane::core::lowering
