#include "codegen/contraction.hpp"
#include "codegen/cpu/anchored_schedule.hpp"
#include "codegen/cpu/matrix_sums.hpp"
#include "codegen/cpu/panel_source.hpp"
#include "codegen/cpu/tile_choice.hpp"

// A task multiplies one block of rows by one band of panels, a register tile at a time. Consecutive
// tasks share the block, which stays in the core's cache while the bands stream past it.

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

constexpr std::int64_t depth_unrolling = 4;
/// Beyond this a step hides the loop's own cost with less unrolling.
constexpr std::int64_t sums_in_a_long_step = 16;
/// Keeps tasks small enough to share out evenly.
constexpr std::int64_t most_tiles_per_block = 32;
/// With fewer, fetching the panels costs more than a block that overflows the cache.
constexpr std::int64_t least_tiles_per_block = 16;
/// With one band, blocks are all that threads can share out.
constexpr std::int64_t tiles_per_resident_block = 4;

/// Rows divided into tiles, of which the last ones may be short so that few rows are wasted.
struct Tiling {
    Dim first_row;
    Dim end_row;
    Dim tiles;
    Dim full_tiles;
    std::int64_t height;
    std::int64_t short_height;

    [[nodiscard]] Dim row_of(const Dim& tile) const {
        return first_row + (tile * height) - (max(tile - full_tiles, 0) * (height - short_height));
    }
};

class ContractionSchedule : private AnchoredSchedule {
public:
    explicit ContractionSchedule(const Workbench& bench)
        : AnchoredSchedule(bench),
          sums_(bench, footprint_.position),
          lanes_(bench.tuning.machine.f32_lanes()),
          height_(Contraction::of(node_).tile_rows),
          width_(bench.map.graph().shape(node_.inputs[1]).back().offset()),
          short_height_(on_matrix_unit() ? ir::matrix_side
                                         : short_tile_rows({height_, width_}, bench.tuning.machine)),
          columns_(bench.group.frame.back()),
          panel_count_(ceil_div(columns_, width_)),
          batch_(
              footprint_.position.begin(),
              footprint_.position.begin() + static_cast<std::ptrdiff_t>(Contraction::of(node_).batch_axes)),
          rows_(footprint_.position.begin() + std::ssize(batch_), footprint_.position.end() - 1),
          row_count_(extent_of(rows_)),
          panels_(bench, sums_, likely_tiles()) {}

    Workload write() {
        const Shape& frame = bench_.group.frame;
        bench_.lay_out_root(footprint_, row_major(frame.size()));
        if (on_matrix_unit()) bench_.code.matrix(ir::MatrixStep::acquire);
        const Dim tasks = bench_.strip ? write_strip(*bench_.strip) : write_tasks();
        if (on_matrix_unit()) bench_.code.matrix(ir::MatrixStep::release);
        return {tasks, ceil_div(product(frame) * (sums_.depth() + 8), std::int64_t{2} * lanes_),
                concatenate("contraction, ", height_, 'x', width_, " tiles",
                            on_matrix_unit() ? " on the matrix unit" : "")};
    }

private:
    [[nodiscard]] bool on_matrix_unit() const { return Contraction::of(node_).on_matrix_unit; }

    [[nodiscard]] std::int64_t likely_tiles() const {
        const std::int64_t rows =
            std::min(likely_rows(row_count_), bench_.strip ? bench_.strip->most_rows : INT32_MAX);
        return (rows + height_ - 1) / height_;
    }

    /// Emits one of two ways to multiply: for a lone tile, with the number of its rows, or for several.
    /// A model that also decodes, a token at a time, gets both.
    void by_row_count(const std::function<void(std::int64_t)>& lone, const std::function<void()>& several) {
        if (on_matrix_unit()) return several();
        if (provably_at_most(row_count_, height_)) return lone(height_);
        if (!panels_.is_streamed() || typical_value(row_count_, 1) != 1) return several();
        cursor_.where(cursor_.is_nonnegative(1 - row_count_), [&] { lone(1); }, several);
    }

    [[nodiscard]] Tiling tiling_of(const Dim& first_row, const Dim& end_row) const {
        const Dim tiles = ceil_div(end_row - first_row, height_);
        if (short_height_ == height_) return {first_row, end_row, tiles, tiles, height_, height_};
        const Dim spare_rows = (tiles * height_) - (end_row - first_row);
        return {first_row, end_row,
                tiles,     tiles - min(floor_div(spare_rows, height_ - short_height_), tiles),
                height_,   short_height_};
    }

    Dim write_tasks() {
        const Tiling tiling = tiling_of(0, row_count_);
        const std::int64_t fitting =
            bench_.tuning.machine.private_cache_bytes / 2 / (height_ * sums_.bytes_per_row());
        const Dim blocks =
            ceil_div(tiling.tiles, panels_.is_resident()
                                       ? tiles_per_resident_block
                                       : std::clamp(fitting, least_tiles_per_block, most_tiles_per_block));
        return bench_.for_each_task(
            {extent_of(batch_), blocks, ceil_div(panel_count_, panels_.band())},
            [&](const Coordinates& task) {
                const Dim first =
                    cursor_.hold("first_tile", tiling.tiles, floor_div(task[1] * tiling.tiles, blocks));
                const Dim end = cursor_.hold("end_tile", tiling.tiles + 1,
                                             floor_div((task[1] + 1) * tiling.tiles, blocks));
                write_band(task[0], task[2], tiling, first, end);
            });
    }

    Dim write_strip(const Strip& strip) {
        const Tiling tiling = tiling_of(strip.first, strip.end);
        const auto write_batch = [&](const Dim& batch) {
            cursor_.loop("band", ceil_div(panel_count_, panels_.band()),
                         [&](const Dim& band) { write_band(batch, band, tiling, 0, tiling.tiles); });
        };
        if (strip.divides_batches) {
            write_batch(strip.batch);
        } else {
            cursor_.loop("batch", extent_of(batch_), write_batch);
        }
        return 1;
    }

    void write_band(const Dim& batch, const Dim& band, const Tiling& tiling, const Dim& first_tile,
                    const Dim& end_tile) {
        cursor_.place(batch_, batch);
        const Dim first_panel = band * panels_.band();
        const Dim end_panel = min(first_panel + panels_.band(), panel_count_);
        const Dim earlier_panels = batch * panel_count_;
        if (Contraction::decodes_panels(node_))
            by_row_count([](std::int64_t) {},
                         [&] { panels_.prepare(earlier_panels + first_panel, end_panel - first_panel); });
        cursor_.loop("tile", ceil_div(row_count_, height_), first_tile, end_tile, [&](const Dim& tile) {
            const Dim first_row = cursor_.hold("first_row", row_count_, tiling.row_of(tile));
            const Dim height = min(tiling.row_of(tile + 1), tiling.end_row) - first_row;
            const std::vector<Value> row_starts = locate_rows(first_row, tiling.end_row);
            cursor_.loop("panel", panel_count_, first_panel, end_panel, [&](const Dim& panel) {
                by_row_count(
                    [&](std::int64_t rows) {
                        sums_.write(std::span(row_starts).first(rows), panels_.alone(earlier_panels + panel),
                                    depth_unrolling);
                    },
                    [&] {
                        TileSums::Panel shared = panels_.shared(earlier_panels + panel, tile - first_tile);
                        if (panels_.is_resident()) shared.lookahead = fetch_next_tile(first_row, panel);
                        by_height(tile, tiling, [&](std::int64_t rows) {
                            if (on_matrix_unit())
                                return write_matrix_sums(bench_, sums_.tile(), first_row, rows, panel,
                                                         shared.lookahead.value());
                            sums_.write(std::span(row_starts).first(rows), shared, unrolling_for(rows));
                        });
                    });
                write_epilogue(first_row, height, panel);
            });
        });
    }

    /// Rows past the last repeat it.
    std::vector<Value> locate_rows(const Dim& first_row, const Dim& end_row) {
        std::vector<Value> starts;
        for (std::int64_t row = 0; row < height_; ++row) {
            cursor_.place(rows_, cursor_.hold("row", row_count_, min(first_row + row, end_row - 1)));
            starts.push_back(sums_.row_start());
        }
        return starts;
    }

    /// Each panel fetches a share of the rows.
    TileSums::Lookahead fetch_next_tile(const Dim& first_row, const Dim& panel) {
        const std::int64_t share = ceil_div(Dim(height_), panels_.band()).offset();
        cursor_.place(rows_, cursor_.hold("row", row_count_,
                                          min(first_row + height_ + (panel * share), row_count_ - 1)));
        return sums_.rows_ahead(share);
    }

    /// Emits `body` for each number of rows that the tile may have.
    void by_height(const Dim& tile, const Tiling& tiling, const std::function<void(std::int64_t)>& body) {
        if (tiling.full_tiles == tiling.tiles) return body(height_);
        cursor_.where(
            cursor_.is_nonnegative(tiling.full_tiles - 1 - tile), [&] { body(height_); },
            [&] { body(short_height_); });
    }

    [[nodiscard]] std::int64_t unrolling_for(std::int64_t rows) const {
        // Short tiles are few, so they are not worth as much code.
        if (rows < height_) return depth_unrolling / 2;
        // LLVM would regroup unrolled sums of integers, and run out of registers.
        if (bench_.map.graph().type(node_.output()).element != DataType::f32) return 1;
        return rows * width_ / lanes_ > sums_in_a_long_step ? depth_unrolling / 2 : depth_unrolling;
    }

    void write_epilogue(const Dim& first_row, const Dim& height, const Dim& panel) {
        const std::int64_t vectors = width_ / lanes_;
        const Dim first_vector = panel * vectors;
        cursor_.loop("row", height_, 0, height, [&](const Dim& row) {
            cursor_.place(rows_, cursor_.hold("row", row_count_, first_row + row));
            cursor_.vector_loop(columns_, lanes_, first_vector,
                                min(first_vector + vectors, ceil_div(columns_, lanes_)),
                                [&](const Dim& vector, const Dim& column) {
                                    cursor_.place({footprint_.position.back()}, column);
                                    write_root(sums_.read(row, vector - first_vector));
                                });
        });
    }

    TileSums sums_;
    int lanes_;
    std::int64_t height_;
    std::int64_t width_;
    std::int64_t short_height_;
    Dim columns_;
    Dim panel_count_;
    Coordinates batch_;
    Coordinates rows_;
    Dim row_count_;
    PanelSource panels_;
};

}  // namespace

Workload schedule_contraction(const Workbench& bench) {
    return ContractionSchedule(bench).write();
}

}  // namespace backplane::codegen::cpu
