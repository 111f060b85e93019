#pragma once

#include <backplane/graph/operations.hpp>

namespace backplane {

struct CheckedNode {
    std::vector<TensorType> results;
    std::vector<Dim> requirements;  ///< See `Graph::requirements`.
};

struct AttributeSpec {
    std::string_view name;
    std::size_t alternative;  ///< Its index in `AttributeValue`.
};

namespace detail {

inline std::vector<std::string_view> split_list(std::string_view list) {
    std::vector<std::string_view> items;
    for (std::size_t start = 0; start < list.size();) {
        const std::size_t end = std::min(list.find(", ", start), list.size());
        items.push_back(list.substr(start, end - start));
        start = end + 2;
    }
    return items;
}

inline bool is_accepted(Accepts accepts, DataType type) {
    switch (accepts) {
        case Accepts::numbers: return type != DataType::boolean;
        case Accepts::floats: return is_floating(type);
        case Accepts::integers: return is_integer(type);
        case Accepts::bits: return !is_floating(type);
        default: return true;
    }
}

inline void check_operands(const Graph& graph, const Node& node, const OpInfo& op) {
    const std::size_t listed = split_list(op.operands).size();
    const bool variadic = op.operands.ends_with("...");
    const std::size_t least = variadic || op.operands.ends_with('?') ? listed - 1 : listed;
    rules::expect(node.inputs.size() >= least && (variadic || node.inputs.size() <= listed), op.name,
                  " takes (", op.operands, "), but has ", node.inputs.size(), " operands");
    for (const ValueId input : node.inputs)
        rules::expect(input < graph.values.size(), "an operand does not exist");
    if (node.inputs.empty()) return;
    const DataType type = graph.type(node.inputs.front()).element;
    rules::expect(is_accepted(op.accepts, type), op.name, " does not take ", type);
    const bool only_moves = op.op_class == OpClass::movement || op.op == Op::gather || op.op == Op::scatter;
    rules::expect(only_moves || op.op == Op::cast || op.op == Op::bitcast || !is_storage_only(type), type,
                  " only stores numbers. Cast it to a wider type first");
}

}  // namespace detail

inline std::vector<AttributeSpec> attributes_of(const OpInfo& op) {
    constexpr std::array<std::string_view, 6> types{"int", "real", "text", "ints", "reals", "dims"};
    std::vector<AttributeSpec> specs;
    for (const std::string_view item : detail::split_list(op.attributes)) {
        const std::size_t colon = item.find(':');
        const auto* type = std::ranges::find(types, item.substr(colon + 2));
        specs.push_back({item.substr(0, colon), static_cast<std::size_t>(type - types.begin())});
    }
    return specs;
}

/// Checks a built-in node against the table, ignoring its outputs. Throws if it is malformed.
inline CheckedNode check_node(const Graph& graph, const Node& node) {
    const OpInfo& op = info(node.op);
    detail::check_operands(graph, node, op);
    const std::vector<AttributeSpec> specs = attributes_of(op);
    const auto is_given = [&](const AttributeSpec& spec) {
        const auto found = node.attributes.find(spec.name);
        return found != node.attributes.end() && found->second.index() == spec.alternative;
    };
    rules::expect(node.attributes.size() == specs.size() && std::ranges::all_of(specs, is_given), op.name,
                  " takes exactly the attributes (", op.attributes, ")");
    rules::Check check{graph, node, {}};
    std::vector<TensorType> results = operation_definitions.at(static_cast<std::size_t>(node.op)).rule(check);
    return {std::move(results), std::move(check.requirements)};
}

}  // namespace backplane
