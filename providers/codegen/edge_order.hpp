#pragma once

#include "codegen/segments.hpp"
#include "codegen/tracing_builder.hpp"

namespace backplane::codegen {

/// `x` at the positions that a list gives along one axis. They must be in range.
ValueId take(TracingBuilder& build, ValueId x, std::size_t axis, ValueId positions, Trust trust);

/// Indices as they count from the start of an axis. One that is out of range fails the run.
ValueId checked_indices(TracingBuilder& build, ValueId indices, const Dim& extent);

/// Gives tensors with their edges in another order. It redoes the work that made them on reordered operands,
/// so that in the end only lists of indices and weights are permuted, once for all who need them.
class EdgeOrder {
public:
    /// `order` lists the edges' former positions.
    EdgeOrder(TracingBuilder& build, ValueId order) : build_(build), order_(order) {}

    /// The edges lie along `axis`.
    ValueId sorted(ValueId value, std::size_t axis);

    /// The values, each with its axis, that have been sorted since the last call.
    std::set<std::pair<ValueId, std::size_t>> take_newly_sorted() { return std::exchange(newly_sorted_, {}); }

private:
    std::optional<ValueId> redo(Node node, std::size_t axis);
    std::optional<ValueId> redo_gather(Node node, std::size_t axis);
    [[nodiscard]] std::optional<std::size_t> source_axis(const Node& node, std::size_t axis) const;
    [[nodiscard]] bool is_list(ValueId value) const;
    ValueId checked(ValueId indices, const Dim& extent, int views_crossed = 0);

    TracingBuilder& build_;
    ValueId order_;
    int depth_ = 0;
    std::map<std::pair<ValueId, std::size_t>, ValueId> sorted_;
    std::set<std::pair<ValueId, std::size_t>> newly_sorted_;
    std::map<ValueId, std::map<Dim, ValueId, StructuralLess>> checked_;
};

}  // namespace backplane::codegen
