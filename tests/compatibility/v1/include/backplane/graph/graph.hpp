#pragma once

#include <backplane/graph/attributes.hpp>
#include <backplane/graph/op.hpp>
#include <backplane/graph/tensor_type.hpp>
#include <backplane/graph/weight.hpp>

namespace backplane {

/// An index into `Graph::values`.
using ValueId = std::uint32_t;

/// Says that an integer tensor stands for `(stored - zero_point) * scale`.
struct Quantization {
    Weight scales;                ///< f32
    Weight zero_points;           ///< Of the tensor's own type; null means zero.
    std::int64_t axis = -1;       ///< -1: one scale for the whole tensor.
    std::int64_t block_size = 0;  ///< 0: one scale per position along `axis`.
};

struct Value {
    TensorType type;
    std::string name;  ///< The user's name for it; may be empty.
    std::optional<Quantization> quantization;
};

/// A node of the user's model, as errors, profiles and explanations name it.
struct Origin {
    std::string name;
    std::string op;

    auto operator<=>(const Origin&) const = default;
};

inline std::ostream& operator<<(std::ostream& out, const Origin& origin) {
    return out << "node '" << origin.name << "' (" << origin.op << ')';
}

struct Graph;

struct Node {
    Op op = Op::other;
    std::string other_name;  ///< The operation's name when `op` is `Op::other`.
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    Attributes attributes;
    Weight weight;               ///< The elements of a `constant`.
    std::vector<Graph> regions;  ///< Bodies of control flow. They share symbols, but no values, with it.
    std::vector<Origin> origins;

    [[nodiscard]] ValueId output() const { return outputs.at(0); }
    [[nodiscard]] std::int64_t integer(std::string_view name) const {
        return get_attribute<std::int64_t>(attributes, name);
    }
    [[nodiscard]] double real(std::string_view name) const { return get_attribute<double>(attributes, name); }
    [[nodiscard]] const Integers& integers(std::string_view name) const {
        return get_attribute<Integers>(attributes, name);
    }
    [[nodiscard]] const Shape& dims(std::string_view name) const {
        return get_attribute<Shape>(attributes, name);
    }
};

/// Each value is an input or the output of one node, and nodes come after those they read.
///
/// In a subgraph given to a provider, outputs are distinct and each is computed by a node that is
/// not a `constant`.
struct Graph {
    std::vector<Value> values;
    std::vector<Node> nodes;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    /// Expressions that must not be negative for the shapes to fit together. The host checks them
    /// before a run, so dimensions that have to agree do agree, even if they are spelt differently.
    std::vector<Dim> requirements;

    [[nodiscard]] const TensorType& type(ValueId value) const { return values.at(value).type; }
    [[nodiscard]] const Shape& shape(ValueId value) const { return type(value).shape; }

    ValueId add_value(TensorType type, std::string name = {}) {
        values.push_back({std::move(type), std::move(name), std::nullopt});
        return static_cast<ValueId>(values.size() - 1);
    }
};

/// Calls `visit` on each expression in a `Graph` or `const Graph`, regions included.
template <typename AnyGraph, typename Visit>
void for_each_dim(AnyGraph& graph, const Visit& visit) {
    for (auto& value : graph.values) std::ranges::for_each(value.type.shape, visit);
    std::ranges::for_each(graph.requirements, visit);
    for (auto& node : graph.nodes) {
        for (auto& attribute : node.attributes) {
            if (auto* dims = std::get_if<Shape>(&attribute.second)) std::ranges::for_each(*dims, visit);
        }
        for (auto& region : node.regions) for_each_dim(region, visit);
    }
}

/// The graph's symbols, sorted by name. A kernel receives their values in this order.
inline std::vector<std::string> symbols_of(const Graph& graph) {
    std::set<std::string> names;
    for_each_dim(graph, [&](const Dim& dim) { collect_symbols(dim, names); });
    return {names.begin(), names.end()};
}

inline SymbolValues bind_symbols(std::span<const std::string> names, std::span<const std::int64_t> values) {
    if (names.size() != values.size()) {
        fail(ErrorCode::invalid_argument, "got ", values.size(), " values for ", names.size(), " symbols");
    }
    SymbolValues bound;
    for (std::size_t i = 0; i < names.size(); ++i) bound.emplace(names[i], values[i]);
    return bound;
}

/// The node that computes each value; null for inputs. Valid until the nodes change.
inline std::vector<const Node*> producers_of(const Graph& graph) {
    std::vector<const Node*> producers(graph.values.size(), nullptr);
    for (const Node& node : graph.nodes) {
        for (const ValueId output : node.outputs) producers.at(output) = &node;
    }
    return producers;
}

}  // namespace backplane
