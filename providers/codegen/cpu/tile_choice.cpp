#include "codegen/cpu/tile_choice.hpp"

#include "codegen/indexing.hpp"

namespace backplane::codegen::cpu {
namespace {

/// Two multipliers with a latency of four need this many independent sums.
constexpr std::int64_t least_sums = 8;
/// Each row takes an address register.
constexpr std::int64_t most_rows = 8;
/// With few rows to multiply a streamed matrix by, reading it is all that takes time, and narrow panels share
/// that out more evenly.
constexpr std::int64_t widest_streamed_panel = 32;

std::int64_t steps_to_cover(std::int64_t count, std::int64_t step) {
    return (count + step - 1) / step;
}

/// Of one step along the depth. The panel comes from a slower cache than the rows do.
double cost_of(std::int64_t rows, std::int64_t vectors) {
    const auto issued = static_cast<double>(std::max({rows * vectors, rows + vectors, least_sums + 1}));
    return issued + (0.6 * static_cast<double>(vectors)) + (0.1 * static_cast<double>(rows)) + 0.5;
}

double cost_of_panel(const Tile& tile, std::int64_t rows, const Machine& machine) {
    const std::int64_t vectors = tile.width / machine.f32_lanes();
    const std::int64_t tiles = steps_to_cover(rows, tile.rows);
    const std::int64_t saved = tile.rows - short_tile_rows(tile, machine);
    const std::int64_t short_tiles = saved == 0 ? 0 : std::min(((tiles * tile.rows) - rows) / saved, tiles);
    return (static_cast<double>(tiles - short_tiles) * cost_of(tile.rows, vectors)) +
           (static_cast<double>(short_tiles) * cost_of(tile.rows - saved, vectors));
}

}  // namespace

std::int64_t likely_rows(const Dim& rows) {
    constexpr std::int64_t plenty = 840;
    // A symbolic batch is often 1, so rows that are many even then are worth fitting.
    const std::int64_t least = std::max<std::int64_t>(typical_value(rows, 1), 1);
    return rows.is_constant() || least >= 16 ? least : plenty;
}

Tile choose_tile(const Dim& rows, const Dim& depth, const Dim& columns, const Machine& machine) {
    const std::int64_t row_count = likely_rows(rows);
    const std::int64_t column_count = std::max<std::int64_t>(typical_value(columns), 1);
    const bool is_streamed = row_count < least_sums && typical_value(depth * columns) >= streamed_elements;

    Tile best{1, machine.f32_lanes()};
    double least_cost = std::numeric_limits<double>::infinity();
    for (std::int64_t vectors = 1; vectors <= least_sums; ++vectors) {
        for (std::int64_t height = 1; height <= std::min(most_rows, row_count); ++height) {
            const Tile tile{height, vectors * machine.f32_lanes()};
            if ((height * vectors) + (height == 1 ? 0 : vectors) + 1 > machine.vector_registers) break;
            if (is_streamed && tile.width > widest_streamed_panel) break;
            const double cost = cost_of_panel(tile, row_count, machine) *
                                static_cast<double>(steps_to_cover(column_count, tile.width));
            if (cost >= least_cost) continue;
            best = tile;
            least_cost = cost;
        }
    }
    return best;
}

std::int64_t short_tile_rows(const Tile& tile, const Machine& machine) {
    const std::int64_t rows =
        std::max(steps_to_cover(least_sums, tile.width / machine.f32_lanes()), tile.rows / 2);
    return rows <= tile.rows - 2 ? rows : tile.rows;
}

}  // namespace backplane::codegen::cpu
