#pragma once

#include "codegen/access_map.hpp"

namespace backplane::codegen {

/// Nodes that one loop nest computes. Only `root` is written to memory.
struct Group {
    enum class Kind : std::uint8_t {
        loops,        ///< Pointwise work, with any number of reductions over the same axes.
        contraction,  ///< `anchor` is a `Contraction`; the rest is its epilogue.
        transform,    ///< `anchor` is a `TileTransform`; the rest is its epilogue.
        scatter,      ///< Applies the updates of `anchor` to `root`, which the group before has filled.
        ranking,      ///< `anchor` is the ranking.
        scan,         ///< `anchor` is the scan.
        grouping,     ///< `anchor` is the `Grouping`.
        attention,    ///< `anchor` is the attention; the rest makes its logits, or is its epilogue.
    };

    Kind kind = Kind::loops;
    ValueId root = 0;
    /// The shape that the loops run over: that of the root, or of what the anchor iterates.
    Shape frame;
    /// If set, each element of its result gives one of the root, and `path` says which.
    const Node* anchor = nullptr;
    /// The reshapes and transposes between the root and the anchor, from the root down. After a
    /// transform, also slices that cut off the ends of axes.
    std::vector<const Node*> path;
    /// The axes of `frame` that make up a row. Empty without reductions.
    Integers row_axes;
    /// Each takes one pass over a row, in this order.
    std::vector<const Node*> reductions;
    std::vector<const Node*> nodes;
    bool reduces_segments = false;  ///< Only loops do.
    /// Of attention: the scores' node if it is in the group, and its element for that of `logit_position`.
    const Node* scores = nullptr;
    Coordinates scores_at = {};

    [[nodiscard]] bool is_row_axis(std::size_t axis) const {
        return std::ranges::find(row_axes, static_cast<std::int64_t>(axis)) != row_axes.end();
    }
};

struct FusionPlan {
    std::vector<Group> groups;  ///< In an order in which they can run.
    /// By value: whether it is in memory, as an input, a constant or the root of a group.
    std::vector<bool> stored;
    /// By value: whether its axes must be stored in row-major order.
    std::vector<bool> row_major;
};

/// Has the node's result stored rather than computed by those who read it.
inline void keep_in_memory(Node& node) {
    node.attributes["in_memory"] = std::int64_t{1};
}

/// One index per axis of an attention's logits.
inline Coordinates logit_position(const Graph& graph, const Node& attention) {
    return indices_over(graph.shape(attention.inputs[0]), "logit");
}

/// Groups nodes so that as little as possible goes through memory and no arithmetic is repeated.
/// Without `fuse`, only views and the products that a reduction sums stay out of memory.
FusionPlan plan_fusion(const AccessMap& map, bool fuse);

/// Follows views that are not stored, down to a value that is stored or is no view.
Access look_through_views(const AccessMap& map, const FusionPlan& plan, Access access);

}  // namespace backplane::codegen
