#pragma once

#include "codegen/cpu/schedule.hpp"

namespace backplane::codegen::cpu {

/// The innermost loops of a contraction: a few rows of the left operand times one panel, summed in registers.
class TileSums {
public:
    /// What the code asks memory for while it multiplies.
    struct Lookahead {
        ir::Value buffer;
        Dim start;
        std::int64_t pace;  ///< Elements for each step along the depth.

        void fetch(Cursor& cursor, const Dim& first_step, std::int64_t steps) const;
    };

    struct Panel {
        /// Gives the vector that starts at a column.
        std::function<ir::Value(const Dim& step, std::int64_t column)> read;
        /// Without one, the panel is read in several places at once, and the processor fetches ahead by
        /// itself. That is fastest when there is little else to do.
        std::optional<Lookahead> lookahead = {};
    };

    /// `position` has the indices over the group's frame.
    TileSums(const Workbench& bench, const Coordinates& position);

    [[nodiscard]] const Dim& depth() const { return depth_; }
    /// How much of the left operand a row adds to those before it, since windows overlap. A guess.
    [[nodiscard]] std::int64_t bytes_per_row() const { return bytes_per_row_; }

    /// Whether each row of the left operand is one piece of memory, which the next row follows.
    [[nodiscard]] bool has_adjacent_rows() const { return has_adjacent_rows_; }
    /// For such rows: fetches `pace` of them, from the one that the cursor is at.
    [[nodiscard]] Lookahead rows_ahead(std::int64_t pace) const;

    /// Where the row that the cursor is at starts in the left operand.
    [[nodiscard]] ir::Value row_start() const { return cursor_.value(row_start_); }
    void write(std::span<const ir::Value> row_starts, const Panel& panel, std::int64_t unrolling);
    /// Where `write` leaves the sums, row by row.
    [[nodiscard]] ir::Value tile() const { return tile_; }
    /// One vector of the sums that were written last.
    [[nodiscard]] ir::Value read(const Dim& row, const Dim& vector) const;

private:
    struct DepthLoop {
        Dim extent;
        Dim stride;  ///< In the left operand.
    };

    void write_runs(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset);
    void write_run(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset,
                   const Dim& begin, const Dim& end);
    void write_depth_loops(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset,
                           const Dim& begin, const Dim& end);
    void write_step(const Dim& step, const Dim& left_offset);
    ir::Value multiply_add(ir::Value factor, ir::Value column, ir::Value sum);

    ir::Builder& code_;
    Cursor& cursor_;
    ir::Type type_;  ///< Of a vector of sums.
    std::int64_t terms_;
    std::optional<ir::ByteSigns> byte_signs_;
    int lanes_;
    std::int64_t width_;
    ir::Value tile_;
    ir::Value left_;
    Dim left_elements_;
    Dim row_start_;
    Dim depth_;
    std::vector<DepthLoop> depth_loops_;
    std::int64_t bytes_per_row_;
    bool has_adjacent_rows_;

    // Of the tile being written.
    std::span<const ir::Value> row_starts_;
    const Panel* panel_ = nullptr;
    std::int64_t unrolling_ = 1;
    std::vector<ir::Value> sums_;
};

}  // namespace backplane::codegen::cpu
