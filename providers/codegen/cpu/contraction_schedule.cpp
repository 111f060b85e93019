#include "codegen/contraction.hpp"
#include "codegen/cpu/schedule.hpp"
#include "codegen/loop_order.hpp"

// A task multiplies one block of rows by one panel of columns, a register tile at a time. Consecutive
// tasks share the block, which stays in the core's cache while the panels stream past it.

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

constexpr std::int64_t depth_unrolling = 4;
/// Rounding errors grow with the length of a sum, so a deeper product is added up in runs of this length.
constexpr std::int64_t longest_run = 128;
/// Keeps tasks small enough to share out evenly.
constexpr std::int64_t most_tiles_per_block = 32;
/// With fewer, fetching the panels costs more than a block that overflows the cache.
constexpr std::int64_t least_tiles_per_block = 16;
/// The first tiles of a task each fetch one share of the next panel, which would otherwise come from main
/// memory too late.
constexpr std::int64_t prefetch_shares = 8;

class ContractionSchedule {
public:
    explicit ContractionSchedule(const Workbench& bench)
        : bench_(bench),
          node_(*bench.group.anchor),
          code_(bench.code),
          cursor_(bench.cursor),
          elements_(bench.elements),
          footprint_(footprint_of(bench.map, bench.plan, bench.group)),
          lanes_(bench.tuning.machine.f32_lanes()),
          height_(Contraction::of(node_).tile_rows),
          width_(bench.map.graph().shape(node_.inputs[1]).back().offset()),
          vectors_(width_ / lanes_),
          left_(code_.index(0)),
          panels_(elements_.buffer_of(node_.inputs[1])),
          tile_(code_.array("tile", DataType::f32, height_ * width_)) {
        const Coordinates& position = footprint_.position;
        const auto first_row =
            position.begin() + static_cast<std::ptrdiff_t>(Contraction::of(node_).batch_axes);
        batch_.assign(position.begin(), first_row);
        rows_.assign(first_row, position.end() - 1);
        row_count_ = extent_of(rows_);
        locate_left_operand();
    }

    Workload write() {
        const Group& group = bench_.group;
        if (!bench_.plan.row_major[group.root]) {
            bench_.layouts[group.root] = layout_following(footprint_, row_major(group.frame.size()));
        }
        const Dim tiles = ceil_div(row_count_, height_);
        const Dim blocks = ceil_div(tiles, tiles_that_fit_cache());
        const Dim panel_count = ceil_div(group.frame.back(), width_);
        const Dim tasks =
            bench_.for_each_task({extent_of(batch_), blocks, panel_count}, [&](const Coordinates& task) {
                cursor_.place(batch_, task[0]);
                panel_ = task[2];
                panel_start_ = ((task[0] * panel_count) + panel_) * depth_count_ * width_;
                const Dim first = cursor_.hold("first_tile", tiles, floor_div(task[1] * tiles, blocks));
                const Dim end = cursor_.hold("end_tile", tiles + 1, floor_div((task[1] + 1) * tiles, blocks));
                cursor_.loop("tile", tiles, first, end,
                             [&](const Dim& tile) { write_tile(tile, tile - first); });
            });
        return {tasks, ceil_div(product(group.frame) * (depth_count_ + 8), std::int64_t{2} * lanes_),
                concatenate("contraction, ", height_, 'x', width_, " tiles")};
    }

private:
    struct DepthLoop {
        Dim extent;
        Dim stride;  ///< In the left operand.
    };

    void locate_left_operand() {
        const Shape& shape = bench_.map.graph().shape(node_.inputs[0]);
        const Coordinates depth = indices_over(
            {shape.end() - static_cast<std::ptrdiff_t>(Contraction::of(node_).depth_axes), shape.end()}, "k");
        Coordinates at(footprint_.position.begin(), footprint_.position.end() - 1);
        at.insert(at.end(), depth.begin(), depth.end());
        const Access left = look_through_views(bench_.map, bench_.plan, {node_.inputs[0], at, {}});
        left_ = elements_.buffer_of(left.value);

        row_start_ = elements_.offset_of(left);
        for (const Coordinates& run : merge_axes(depth, {row_start_})) {
            depth_loops_.push_back({extent_of(run), stride_along(row_start_, run.back()).value()});
        }
        if (depth_loops_.empty()) depth_loops_.push_back({1, 0});
        for (const Dim& index : depth)
            row_start_ = row_start_ - (stride_along(row_start_, index).value() * index);
        depth_count_ = extent_of(depth);
        // Overlapping windows share their elements, so a row adds less than its depth to a block.
        const Dim all_rows = extent_of(batch_) * row_count_;
        const std::int64_t elements = typical_value(bench_.map.graph().type(left.value).element_count());
        row_elements_ = std::min(typical_value(depth_count_),
                                 elements / std::max<std::int64_t>(typical_value(all_rows), 1));
    }

    [[nodiscard]] std::int64_t tiles_that_fit_cache() const {
        const std::int64_t tile_bytes = height_ * std::max<std::int64_t>(row_elements_, 1) * 4;
        return std::clamp<std::int64_t>(bench_.tuning.machine.private_cache_bytes / 2 / tile_bytes,
                                        least_tiles_per_block, most_tiles_per_block);
    }

    void write_tile(const Dim& tile, const Dim& place_in_block) {
        const Dim first_row = tile * height_;
        const Dim rows_left = row_count_ - first_row;
        const Dim panel_size = depth_count_ * width_;
        const Dim share = min(place_in_block, prefetch_shares - 1);
        prefetch_start_ =
            cursor_.value(panel_start_ + panel_size + (share * floor_div(panel_size, prefetch_shares)));

        const Dim leftover = floor_mod(row_count_, height_);
        const std::int64_t edge_height = leftover.is_constant() ? leftover.offset() : height_ / 2;
        if (bench_.tuning.specializes_edges() && edge_height > 0) {
            cursor_.where(
                cursor_.is_nonnegative(edge_height - rows_left), [&] { write_sums(first_row, edge_height); },
                [&] { write_sums(first_row, height_); });
        } else {
            write_sums(first_row, height_);
        }
        write_epilogue(first_row, min(rows_left, height_));
    }

    /// Leaves the sums of `height` rows in `tile_`. Rows past the last repeat it.
    void write_sums(const Dim& first_row, std::int64_t height) {
        row_starts_.clear();
        sums_.clear();
        for (std::int64_t row = 0; row < height; ++row) {
            cursor_.place(rows_, cursor_.hold("row", row_count_, min(first_row + row, row_count_ - 1)));
            row_starts_.push_back(cursor_.value(row_start_));
            for (std::int64_t vector = 0; vector < vectors_; ++vector) {
                sums_.push_back(code_.variable("sum", {DataType::f32, lanes_}));
                code_.write(sums_.back(), sums_.back().like(0));
                code_.store(tile_, tile_address(sums_.size() - 1), sums_.back().like(0));
            }
        }
        write_runs(depth_loops_, 0, 0);
    }

    ir::Address tile_address(std::size_t sum) {
        return {code_.index(static_cast<std::int64_t>(sum) * lanes_), lanes_};
    }

    void move_sums_to_tile() {
        for (std::size_t i = 0; i < sums_.size(); ++i) {
            const Value earlier = code_.load(tile_, tile_address(i));
            code_.store(tile_, tile_address(i), earlier + code_.read(sums_[i]));
            code_.write(sums_[i], sums_[i].like(0));
        }
    }

    /// `steps_so_far` counts the trips of the enclosing depth loops, and `offset` is where they are in a row.
    void write_runs(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset) {
        const auto& [extent, stride] = loops.front();
        Dim inner_steps = 1;
        for (const DepthLoop& loop : loops.subspan(1)) inner_steps = inner_steps * loop.extent;
        if (!provably_at_most(inner_steps, longest_run)) {
            cursor_.loop("tap", extent, [&](const Dim& k) {
                write_runs(loops.subspan(1), (steps_so_far * extent) + k, offset + (k * stride));
            });
            return;
        }
        const std::int64_t piece =
            longest_run /
            (inner_steps.is_constant() ? std::max<std::int64_t>(inner_steps.offset(), 1) : longest_run);
        cursor_.loop("run", ceil_div(extent, piece), [&](const Dim& run) {
            write_depth_loops(loops, steps_so_far, offset, run * piece, min((run + 1) * piece, extent));
            move_sums_to_tile();
        });
    }

    /// The outermost loop goes from `begin` to `end`. If it is the only one, `begin` is a multiple of its
    /// unrolling.
    void write_depth_loops(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset,
                           const Dim& begin, const Dim& end) {
        const auto& [extent, stride] = loops.front();
        const auto step = [&](const Dim& k) { return (steps_so_far * extent) + k; };
        if (loops.size() > 1) {
            cursor_.loop("tap", extent, begin, end, [&](const Dim& k) {
                write_depth_loops(loops.subspan(1), step(k), offset + (k * stride), 0, loops[1].extent);
            });
            return;
        }
        const bool is_short = extent.is_constant() && extent.offset() < 2 * depth_unrolling;
        const std::int64_t unrolling =
            is_short ? std::max<std::int64_t>(extent.offset(), 1) : depth_unrolling;
        const Dim trips = floor_div(end, unrolling);
        cursor_.loop("depth", floor_div(extent, unrolling), floor_div(begin, unrolling), trips,
                     [&](const Dim& trip) {
                         const Dim first = trip * unrolling;
                         const std::int64_t pace = std::max<std::int64_t>(width_ / prefetch_shares, 1);
                         code_.prefetch(panels_, *prefetch_start_ + cursor_.value(step(first) * pace));
                         for (std::int64_t k = 0; k < unrolling; ++k)
                             write_step(step(first + k), offset + ((first + k) * stride));
                     });
        if (floor_mod(extent, unrolling) == 0) return;
        cursor_.loop("rest", extent, trips * unrolling, end,
                     [&](const Dim& k) { write_step(step(k), offset + (k * stride)); });
    }

    void write_step(const Dim& step, const Dim& left_offset) {
        std::vector<Value> columns;
        columns.reserve(vectors_);
        for (std::int64_t vector = 0; vector < vectors_; ++vector) {
            columns.push_back(code_.load(
                panels_, {cursor_.value(panel_start_ + (step * width_) + (vector * lanes_)), lanes_}));
        }
        const Value offset = cursor_.value(left_offset);
        auto sum = sums_.begin();
        for (const Value& row_start : row_starts_) {
            const Value factor = code_.splat(code_.load(left_, {row_start + offset}), lanes_);
            for (const Value& column : columns) {
                code_.write(*sum, code_.multiply_add(factor, column, code_.read(*sum)));
                ++sum;
            }
        }
    }

    void write_epilogue(const Dim& first_row, const Dim& height) {
        const Dim& columns = bench_.group.frame.back();
        const Dim first_vector = panel_ * vectors_;
        cursor_.loop("row", height_, 0, height, [&](const Dim& row) {
            cursor_.place(rows_, cursor_.hold("row", row_count_, first_row + row));
            cursor_.vector_loop(
                columns, lanes_, first_vector, min(first_vector + vectors_, ceil_div(columns, lanes_)),
                [&](const Dim& vector, const Dim& column) {
                    cursor_.place({footprint_.position.back()}, column);
                    elements_.scoped([&] {
                        const Value slot = cursor_.value((row * width_) + ((vector - first_vector) * lanes_));
                        elements_.define(node_.output(), code_.load(tile_, {slot, lanes_}));
                        elements_.store(footprint_.root, elements_.compute(footprint_.root));
                    });
                });
        });
    }

    const Workbench& bench_;
    const Node& node_;
    ir::Builder& code_;
    Cursor& cursor_;
    ElementEmitter& elements_;
    Footprint footprint_;
    int lanes_;
    std::int64_t height_;
    std::int64_t width_;
    std::int64_t vectors_;
    Value left_;
    Value panels_;
    Value tile_;

    Coordinates batch_;
    Coordinates rows_;
    Dim row_count_;
    Dim row_start_;  ///< The offset of a row's first element in the left operand.
    std::int64_t row_elements_ = 0;
    std::vector<DepthLoop> depth_loops_;
    Dim depth_count_;

    // Of the task and the tile being written.
    Dim panel_;
    Dim panel_start_;
    std::optional<Value> prefetch_start_;
    std::vector<Value> row_starts_;
    std::vector<Value> sums_;
};

}  // namespace

Workload schedule_contraction(const Workbench& bench) {
    return ContractionSchedule(bench).write();
}

}  // namespace backplane::codegen::cpu
