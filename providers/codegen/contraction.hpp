#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// The generator's own node for tiled matrix products and convolutions:
///
///     result[batch..., rows..., column] = sum over depth... of
///         left[batch..., rows..., depth...] * panels[batch..., column / width, depth..., column % width]
///
/// `left` is read through views wherever it is stored; `panels` is always stored, row-major.
struct Contraction {
    static constexpr std::string_view name = "contraction";

    std::size_t batch_axes;
    std::size_t depth_axes;
    std::int64_t tile_rows;

    static bool is(const Node& node) { return node.op == Op::other && node.other_name == name; }

    static Contraction of(const Node& node) {
        return {static_cast<std::size_t>(node.integer("batch_axes")),
                static_cast<std::size_t>(node.integer("depth_axes")), node.integer("tile_rows")};
    }

    [[nodiscard]] Node to_node(ValueId left, ValueId panels, ValueId result) const {
        Node node;
        node.other_name = name;
        node.inputs = {left, panels};
        node.outputs = {result};
        node.attributes = {{"batch_axes", static_cast<std::int64_t>(batch_axes)},
                           {"depth_axes", static_cast<std::int64_t>(depth_axes)},
                           {"tile_rows", tile_rows}};
        return node;
    }
};

}  // namespace backplane::codegen
