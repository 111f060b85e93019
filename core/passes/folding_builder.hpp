#pragma once

#include <functional>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include <backplane/graph/builder.hpp>

#include "passes/folding_budget.hpp"

namespace backplane::core {

/// A builder that simplifies each node as it is appended, without changing its meaning. So `append` may
/// give values that exist already, and may leave dead nodes behind for `remove_dead_nodes`.
///
/// Constants are folded unless that would bloat the graph, be slow or copy a mapped weight. Broadcasts and
/// arithmetic on `iota` always stay nodes, because code generators read them as views. So does
/// the decoding of quantised weights, and all that involves a type which only stores numbers.
///
/// Arithmetic on shapes becomes `dim` nodes. Where it would wrap, or divide by a symbol that is zero, the
/// graph gets a requirement that fails the run instead.
///
/// Nodes may also be added to the graph directly, but none may be removed or changed.
class FoldingBuilder final : public GraphBuilder {
public:
    using GraphBuilder::GraphBuilder;

    std::vector<ValueId> append(Node node) override;

    /// The elements of an integer or bool tensor in row-major order, if they depend on symbols at most.
    std::optional<std::vector<Dim>> known_dims(ValueId value);
    /// The elements, if they depend on neither inputs nor symbols; otherwise null. They may be unaligned.
    Weight known_constant(ValueId value);
    /// False once expanding constants has taken so long that `known_constant` expands no more.
    [[nodiscard]] bool can_expand() const { return budget_.can_expand(graph().nodes.size()); }
    /// Whether only a run can compute `value`: it takes more than constants and symbols.
    bool needs_a_run(ValueId value) { return !facts(value).follows_from_symbols; }
    /// The node that computes `value`; null for an input. Valid until the next node is added.
    const Node* producer(ValueId value);

private:
    struct Facts {
        std::optional<std::size_t> node;
        bool follows_from_symbols = false;
        bool is_fixed = false;     ///< Depends on neither inputs nor symbols.
        bool is_index = false;     ///< Is arithmetic on an `iota`.
        bool is_decoded = false;   ///< Is large, and computed from bytes that were cast to a wider type.
        std::int64_t stored = 0;   ///< If fixed: how many elements of constants it is made from.
        std::int64_t largest = 0;  ///< If fixed: the elements of the largest tensor computed on the way.
        double steps = 0;          ///< If fixed: the work of the slowest node on the way.
        Weight elements;           ///< Of a constant, or of a small fixed value that was evaluated.
        std::optional<std::vector<Dim>> dims;  ///< Of a small tensor that depends on symbols.
    };

    const Facts& facts(ValueId value);
    [[nodiscard]] Facts derive_facts(const Node& node, const TensorType& result) const;
    /// The nodes that `value` is computed by, in order. The search stops at values that `is_known`.
    std::set<std::size_t> nodes_behind(ValueId value, const std::function<bool(const Facts&)>& is_known);

    std::vector<ValueId> simplify_and_place(Node node, std::vector<TensorType> results);
    std::vector<ValueId> fold_constants(const Node& node, std::span<const TensorType> results);
    std::optional<std::vector<Dim>> symbolic_elements(const Node& node, const TensorType& result);
    ValueId from_dims(const TensorType& type, const std::vector<Dim>& dims);
    ValueId place_as_is(Node node);
    std::vector<ValueId> place_once(Node node, std::vector<TensorType> results);
    void count_copy_of(const Origin& origin);

    std::vector<Facts> facts_;
    std::size_t nodes_with_facts_ = 0;
    FoldingBudget budget_;
    std::unordered_multimap<std::size_t, std::size_t> nodes_by_hash_;
    /// Of the nodes that others have been merged into.
    std::unordered_map<std::size_t, std::set<Origin>> merged_origins_;
    std::size_t bytes_of_origins_ = 0;
};

}  // namespace backplane::core
