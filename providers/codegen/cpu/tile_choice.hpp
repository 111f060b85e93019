#pragma once

#include <backplane/graph/dim.hpp>

#include "codegen/cpu/tuning.hpp"

namespace backplane::codegen::cpu {

/// A matrix this large is taken to come from main memory.
inline constexpr std::int64_t streamed_elements = 1 << 15;

/// The sums that stay in registers while a product runs along its depth.
struct Tile {
    std::int64_t rows;
    std::int64_t width;
};

/// The number of rows to tune for.
std::int64_t likely_rows(const Dim& rows);

/// The tile that fits the registers and keeps the multipliers busiest.
Tile choose_tile(const Dim& rows, const Dim& depth, const Dim& columns, const Machine& machine);

/// The height of the tiles that end a column of these. It is the same if a lower one would be no faster.
std::int64_t short_tile_rows(const Tile& tile, const Machine& machine);

}  // namespace backplane::codegen::cpu
