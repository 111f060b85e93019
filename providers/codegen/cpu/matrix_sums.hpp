#pragma once

#include "codegen/cpu/tile_sums.hpp"

namespace backplane::codegen::cpu {

/// Two registers of rows by two of columns, and their four of sums, are all that a matrix unit has.
inline constexpr std::int64_t matrix_tile_side = 2 * ir::matrix_side;

/// Multiplies `rows` rows by one panel on the matrix unit, and leaves the sums in `tile`.
/// They fill one register or two.
void write_matrix_sums(const Workbench& bench, ir::Value tile, const Dim& first_row, std::int64_t rows,
                       const Dim& panel, const TileSums::Lookahead& lookahead);

}  // namespace backplane::codegen::cpu
