#pragma once

#include <backplane/graph/graph.hpp>

#include "codegen/indexing.hpp"

namespace backplane::codegen {

inline bool rearranges(Op op) {
    return op == Op::reshape || op == Op::transpose || op == Op::broadcast || op == Op::slice;
}

/// One element of a value.
struct Access {
    ValueId value;
    Coordinates at;
    /// For `pad` and `concat`: the element is that of the first access with none of these negative.
    std::vector<Dim> conditions;
};

/// Says which elements of its operands each element of a node's result is made from.
class AccessMap {
public:
    explicit AccessMap(const Graph& graph);

    [[nodiscard]] const Graph& graph() const { return graph_; }
    /// Null for an input.
    [[nodiscard]] const Node* producer(ValueId value) const { return producers_[value]; }
    [[nodiscard]] bool is_constant(ValueId value) const {
        return producer(value) != nullptr && producer(value)->op == Op::constant;
    }
    [[nodiscard]] bool is_output(ValueId value) const { return is_output_[value]; }
    /// Whether it is a constant, or a view of one through any number of others.
    [[nodiscard]] bool shows_constant(ValueId value) const { return shows_constant_[value]; }

    /// Whether each element is one of the first operand's, at a place that no tensor's contents decide.
    /// That includes a gather whose indices are arithmetic on positions, such as a sliding window.
    [[nodiscard]] bool is_view(const Node& node) const;

    /// For any node that combines no elements: a view, a pointwise node, `pad`, `concat` or `gather`.
    /// A gather's data comes first, at coordinates that only show which indices they vary with.
    /// The same goes for the terms of a `SegmentReduction`.
    [[nodiscard]] std::vector<Access> operands_at(const Node& node, const Coordinates& at) const;

    /// The element that a gather's or scatter's index operand supplies for position `at`.
    [[nodiscard]] Access index_at(ValueId index, Coordinates at) const;

    /// Where a `reshape` or `transpose` puts the operand's element at `at`.
    [[nodiscard]] Coordinates result_coordinates(const Node& node, const Coordinates& at) const;

private:
    [[nodiscard]] Coordinates source_coordinates(const Node& node, const Coordinates& at) const;
    [[nodiscard]] std::vector<Access> gather_operands(const Node& node, const Coordinates& at) const;
    [[nodiscard]] Dim index_expression(const Access& element) const;
    [[nodiscard]] int count_index_arithmetic(const Node& node) const;

    const Graph& graph_;
    std::vector<const Node*> producers_;
    /// For a value that is arithmetic on positions, how many operations it takes; otherwise 0.
    std::vector<int> index_arithmetic_;
    std::vector<bool> is_output_;
    std::vector<bool> shows_constant_;
};

/// Whether a tensor's contents decide which element it is.
bool is_indirect(const Access& element);

/// The value of a constant's only element, as the low bytes of the result.
std::uint64_t scalar_bits(const Node& constant);

}  // namespace backplane::codegen
