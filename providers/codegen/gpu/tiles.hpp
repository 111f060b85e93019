#pragma once

#include "codegen/footprint.hpp"
#include "codegen/gpu/workbench.hpp"

// The pieces of a tiled product. A workgroup copies a slice of the depth of each operand to shared memory,
// where every element is then used by many threads.

namespace backplane::codegen::gpu {

/// An operand of a product, as **lines** that run along the depth: the left one's rows, the right one's
/// columns.
struct Factor {
    Access element;
    Coordinates line;  ///< Those of the element's indices that count lines.
    Coordinates depth;

    /// `batch` stands for the leading axes.
    static Factor left(const Graph& graph, ValueId value, const Coordinates& batch, std::size_t depth_axes);
    static Factor right(const Graph& graph, ValueId value, const Coordinates& batch);

    /// Both positions must be in range.
    ir::Value evaluate(Workbench& bench, const Dim& at_line, const Dim& at_depth) const;
};

/// Some lines by some of the depth, in shared memory.
class Panel {
public:
    /// The `gap` of elements after each step along the depth spreads the steps over the banks.
    Panel(Workbench& bench, DataType element, std::int64_t lines, std::int64_t depth, std::int64_t gap = 1);

    /// Copies from a factor, with zeros beyond its depth. Neighbouring threads read neighbouring elements.
    void fill(const Factor& factor, const Dim& first_line, const Dim& first_depth) const;

    [[nodiscard]] ir::Value memory() const { return memory_; }
    [[nodiscard]] std::int64_t depth() const { return depth_; }
    [[nodiscard]] std::int64_t stride() const { return stride_; }
    [[nodiscard]] Dim offset_of(const Dim& line, const Dim& depth) const { return (depth * stride_) + line; }

private:
    Workbench& bench_;
    std::int64_t lines_;
    std::int64_t depth_;
    std::int64_t stride_;
    ir::Value memory_;
};

/// Emits `multiply` for each slice of the depth, once the panels hold it.
void for_each_slice(Workbench& bench, const Dim& depth, std::int64_t slice,
                    const std::function<void(const Dim& first)>& fill,
                    const std::function<void(const Dim& first)>& multiply);

/// A workgroup's threads as a rectangle. Each has every `rows`th row of a tile and every `columns`th column,
/// so that neighbours use different banks of shared memory and write neighbouring results.
struct ThreadGrid {
    std::int64_t rows;
    std::int64_t columns;
    Dim row;  ///< This thread's.
    Dim column;

    static constexpr std::int64_t side = 16;
    /// `side` neighbouring threads go down the rows, or else along the columns.
    static ThreadGrid of(Workbench& bench, bool down_rows);
};

/// Takes one of a tile's results.
using TileSink = std::function<void(const Dim& row, const Dim& column, ir::Value result)>;

/// A tile of sums in the threads' registers, which start at zero.
class RegisterTile {
public:
    RegisterTile(Workbench& bench, ThreadGrid grid, DataType element, std::int64_t rows,
                 std::int64_t columns);

    [[nodiscard]] std::int64_t own_rows() const { return own_rows_; }
    [[nodiscard]] std::int64_t own_columns() const { return own_columns_; }
    /// Where in the tile this thread's rows and columns are.
    [[nodiscard]] Dim row(const Dim& own) const { return (own * grid_.rows) + grid_.row; }
    [[nodiscard]] Dim column(const Dim& own) const { return (own * grid_.columns) + grid_.column; }
    /// A variable.
    [[nodiscard]] ir::Value sum(std::int64_t own_row, std::int64_t own_column) const {
        return sums_[static_cast<std::size_t>((own_row * own_columns_) + own_column)];
    }

    /// Over the depth of `right`, which is that of `left` from `left_depth` on.
    void add_products(const Panel& left, const Dim& left_depth, const Panel& right) const;
    /// Emits `sink` once, in a loop.
    void drain(const TileSink& sink) const;

private:
    Workbench& bench_;
    ThreadGrid grid_;
    std::int64_t own_rows_;
    std::int64_t own_columns_;
    std::vector<ir::Value> sums_;
};

/// The result of a group whose anchor gives [batch..., rows..., columns].
class TiledResult {
public:
    TiledResult(Workbench& bench, std::size_t batch_axes);

    [[nodiscard]] const Coordinates& batch() const { return batch_; }
    [[nodiscard]] Dim batches() const { return extent_of(batch_); }
    [[nodiscard]] Dim rows() const { return extent_of(rows_); }
    [[nodiscard]] Dim columns() const { return extent_of(columns_); }
    /// Whether rows are nearer each other in the root's memory than columns are.
    [[nodiscard]] bool is_dense_down_rows() const;

    /// Runs the epilogue on one of the anchor's elements and stores the root's, if it lies inside.
    void write(const Dim& row, const Dim& column, ir::Value result) const;

private:
    Workbench& bench_;
    Footprint footprint_;
    Coordinates batch_;
    Coordinates rows_;
    Coordinates columns_;
};

}  // namespace backplane::codegen::gpu
