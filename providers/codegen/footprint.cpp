#include "codegen/footprint.hpp"

#include <ranges>

#include "codegen/attention.hpp"
#include "codegen/contraction.hpp"
#include "codegen/tile_transform.hpp"

namespace backplane::codegen {
namespace {

/// The element of a contraction's or transform's first operand, with new indices for the axes that it sums.
Coordinates summed_element(const Graph& graph, const Node& node, const Coordinates& position) {
    Coordinates at = indices_over(graph.shape(node.inputs[0]), "k");
    if (Contraction::is(node)) {
        std::copy(position.begin(), position.end() - 1, at.begin());
    } else {
        std::copy(position.begin() + 2, position.end(), at.begin() + 2);
    }
    return at;
}

class FootprintWalker {
public:
    FootprintWalker(const AccessMap& map, const FusionPlan& plan, Footprint& footprint)
        : map_(map), plan_(plan), footprint_(footprint) {}

    void expand(const Node& node, const Coordinates& at) {
        if (is_attention(node)) return;
        if (Contraction::is(node) || TileTransform::is(node)) {
            visit({node.inputs[0], summed_element(map_.graph(), node, footprint_.position), {}});
            return;
        }
        if (node.op == Op::reduce) {
            visit({node.inputs[0], footprint_.position, {}});
            return;
        }
        if (node.op == Op::iota)
            footprint_.other_indices.push_back(at[static_cast<std::size_t>(node.integer("axis"))]);
        if (node.op == Op::dim) footprint_.other_indices.push_back(linearize(at, node.dims("shape")));
        for (const Access& operand : map_.operands_at(node, at)) visit(operand);
    }

private:
    void visit(const Access& access) {
        std::ranges::copy(access.conditions, std::back_inserter(footprint_.other_indices));
        if (!seen_[access.value].insert(access.at).second) return;
        if (plan_.stored[access.value]) {
            footprint_.loads.push_back(access);
        } else {
            expand(*map_.producer(access.value), access.at);
        }
    }

    const AccessMap& map_;
    const FusionPlan& plan_;
    Footprint& footprint_;
    std::map<ValueId, std::set<Coordinates, StructuralLess>> seen_;
};

}  // namespace

Footprint footprint_of(const AccessMap& map, const FusionPlan& plan, const Group& group) {
    Footprint footprint{indices_over(group.frame, "i"), {group.root, {}, {}}, {}, {}};
    Coordinates& at = footprint.root.at;
    at = group.anchor != nullptr ? without_axes(footprint.position, group.row_axes) : footprint.position;
    for (const Node* view : std::views::reverse(group.path)) {
        if (view->op != Op::slice) {
            at = map.result_coordinates(*view, at);
            continue;
        }
        const Shape& kept = map.graph().shape(view->output());
        for (std::size_t axis = 0; axis < at.size(); ++axis) {
            if (kept[axis] != map.graph().shape(view->inputs[0])[axis])
                footprint.root.conditions.push_back(kept[axis] - 1 - at[axis]);
        }
    }
    FootprintWalker(map, plan, footprint).expand(*map.producer(group.root), at);
    return footprint;
}

}  // namespace backplane::codegen
