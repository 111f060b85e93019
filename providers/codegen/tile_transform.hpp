#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// The generator's own node for the steps of Winograd's convolution. It multiplies small square tiles by a
/// constant matrix from both sides:
///
///     result[a, b, tiles..., channel] = sum over i, j of matrix[a][i] * matrix[b][j] * x[i, j, tiles...,
///     channel]
struct TileTransform {
    static constexpr std::string_view name = "tile_transform";

    std::vector<std::vector<double>> matrix;

    static bool is(const Node& node) { return node.op == Op::other && node.other_name == name; }

    static TileTransform of(const Node& node) {
        const auto& entries = get_attribute<std::vector<double>>(node.attributes, "matrix");
        const std::int64_t columns = node.integer("columns");
        TileTransform transform;
        for (auto row = entries.begin(); row != entries.end(); row += columns)
            transform.matrix.emplace_back(row, row + columns);
        return transform;
    }

    [[nodiscard]] Node to_node(ValueId x) const {
        std::vector<double> entries;
        for (const std::vector<double>& row : matrix) entries.insert(entries.end(), row.begin(), row.end());
        return {.other_name = std::string(name),
                .inputs = {x},
                .attributes = {{"matrix", entries}, {"columns", std::ssize(matrix.front())}}};
    }
};

}  // namespace backplane::codegen
