#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// The generator's own node for tiled matrix products and convolutions:
///
///     result[batch..., rows..., column] = sum over depth... of
///         left[batch..., rows..., depth...] * panels[batch..., column / width, depth..., column % width]
///
/// `left` is read through views wherever it is stored. `panels` is stored, row-major, unless more operands
/// follow: then those are, and `panels` is decoded from them where it is needed. All is f32, or all is i32,
/// except that i32 with two bf16 each sum to f32.
///
/// A `staged` one is for targets that copy tiles of both operands to fast memory as they go. Its second
/// operand is [batch..., depth..., column], and either may be any view.
struct Contraction {
    static constexpr std::string_view name = "contraction";

    std::size_t batch_axes;
    std::size_t depth_axes;
    std::int64_t tile_rows;
    std::int64_t terms = 1;  ///< In each i32: one, two of 16 bits, or four bytes.
    /// Then `left` is a stored matrix, and its rows and depth are padded with zeros to whole registers.
    bool on_matrix_unit = false;
    bool staged = false;

    static bool is(const Node& node) { return node.op == Op::other && node.other_name == name; }

    static Contraction of(const Node& node) {
        return {static_cast<std::size_t>(node.integer("batch_axes")),
                static_cast<std::size_t>(node.integer("depth_axes")),
                node.integer("tile_rows"),
                node.integer("terms"),
                node.integer("on_matrix_unit") != 0,
                node.integer("staged") != 0};
    }

    static bool decodes_panels(const Node& node) { return node.inputs.size() > 2; }

    [[nodiscard]] Node to_node(std::vector<ValueId> operands) const {
        return {.other_name = std::string(name),
                .inputs = std::move(operands),
                .attributes = {{"batch_axes", static_cast<std::int64_t>(batch_axes)},
                               {"depth_axes", static_cast<std::int64_t>(depth_axes)},
                               {"tile_rows", tile_rows},
                               {"terms", terms},
                               {"on_matrix_unit", on_matrix_unit ? 1 : 0},
                               {"staged", staged ? 1 : 0}}};
    }
};

}  // namespace backplane::codegen
