#include "codegen/cpu/matrix_sums.hpp"

namespace backplane::codegen::cpu {

using ir::matrix_side;
using ir::MatrixStep;

void write_matrix_sums(const Workbench& bench, ir::Value tile, const Dim& first_row, std::int64_t rows,
                       const Dim& panel, const TileSums::Lookahead& lookahead) {
    ir::Builder& code = bench.code;
    const Node& node = *bench.group.anchor;
    const Dim depth = bench.map.graph().shape(node.inputs[0]).back();
    const ir::Value left = bench.elements.buffer_of(node.inputs[0]);
    const ir::Value panels = bench.elements.buffer_of(node.inputs[1]);
    const MatrixStep multiply =
        tile.type.element == DataType::f32 ? MatrixStep::multiply_halves : MatrixStep::multiply_bytes;

    const auto matrix = [&](std::int64_t number) { return code.bits(DataType::i8, number); };
    const auto sums = [&](std::int64_t row, std::int64_t column) { return matrix((2 * row) + column); };
    const auto of_rows = [&](std::int64_t row) { return matrix(4 + row); };
    const auto of_columns = [&](std::int64_t column) { return matrix(6 + column); };
    const auto move = [&](MatrixStep step, ir::Value which, ir::Value buffer, const Dim& row,
                          const Dim& row_length, const Dim& column) {
        const ir::Value offset = bench.cursor.value((row * row_length) + column);
        code.matrix(step, {which, buffer, offset, bench.cursor.value(row_length * 4)});
    };
    const auto for_each_register = [&](const std::function<void(std::int64_t, std::int64_t)>& body) {
        for (std::int64_t row = 0; row < rows / matrix_side; ++row) {
            for (const std::int64_t column : {0, 1}) body(row, column);
        }
    };

    for_each_register(
        [&](std::int64_t row, std::int64_t column) { code.matrix(MatrixStep::clear, {sums(row, column)}); });
    bench.cursor.loop("depth", floor_div(depth, matrix_side), [&](const Dim& trip) {
        const Dim step = trip * matrix_side;
        lookahead.fetch(bench.cursor, step, matrix_side);
        for_each_register([&](std::int64_t row, std::int64_t column) {
            if (column == 0)
                move(MatrixStep::load, of_rows(row), left, first_row + (row * matrix_side), depth, step);
            if (row == 0)
                move(MatrixStep::load, of_columns(column), panels, (panel * depth) + step, matrix_tile_side,
                     column * matrix_side);
            code.matrix(multiply, {sums(row, column), of_rows(row), of_columns(column)});
        });
    });
    for_each_register([&](std::int64_t row, std::int64_t column) {
        move(MatrixStep::store, sums(row, column), tile, row * matrix_side, matrix_tile_side,
             column * matrix_side);
    });
}

}  // namespace backplane::codegen::cpu
