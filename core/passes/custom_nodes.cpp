#include "passes/custom_nodes.hpp"

#include "passes/rebuild.hpp"

namespace backplane::core {

std::string_view rule_of(const Node& node) {
    const auto found = node.attributes.find(rule_attribute);
    if (found == node.attributes.end() || node.regions.empty()) return {};
    const auto* name = std::get_if<std::string>(&found->second);
    return name != nullptr ? std::string_view(*name) : std::string_view();
}

std::vector<ValueId> append_unchecked(Graph& graph, Node node, std::vector<Value> results) {
    node.outputs.clear();
    for (Value& result : results) {
        node.outputs.push_back(static_cast<ValueId>(graph.values.size()));
        graph.values.push_back(std::move(result));
    }
    return graph.nodes.emplace_back(std::move(node)).outputs;
}

std::vector<ValueId> append_pieces(FoldingBuilder& builder, const Node& node,
                                   std::span<const ValueId> operands) {
    const Graph& pieces = node.regions.front();
    std::vector<Origin> shared = node.origins;
    for (const Node& piece : pieces.nodes) {
        for (const Origin& origin : piece.origins) std::erase(shared, origin);
    }
    std::vector<ValueId> renamed(pieces.values.size());
    for (std::size_t i = 0; i < operands.size(); ++i) renamed[pieces.inputs.at(i)] = operands[i];
    for (const Node& piece : pieces.nodes) {
        Node copy = piece;
        copy.origins.insert(copy.origins.end(), shared.begin(), shared.end());
        const std::vector<ValueId> results = carry_over(builder, pieces, std::move(copy), renamed);
        for (std::size_t i = 0; i < results.size(); ++i) renamed[piece.outputs[i]] = results[i];
    }
    std::vector<ValueId> results = pieces.outputs;
    for (ValueId& result : results) result = renamed[result];
    return results;
}

}  // namespace backplane::core
