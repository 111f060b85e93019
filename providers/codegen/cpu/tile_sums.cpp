#include "codegen/cpu/tile_sums.hpp"

#include "codegen/contraction.hpp"
#include "codegen/loop_order.hpp"

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

/// Rounding errors grow with the length of a sum, so a deeper product is added up in runs of at most this
/// length.
constexpr std::int64_t longest_run = 256;
constexpr std::int64_t cache_line = 64;

}  // namespace

TileSums::TileSums(const Workbench& bench, const Coordinates& position)
    : code_(bench.code),
      cursor_(bench.cursor),
      type_{bench.map.graph().type(bench.group.anchor->output()).element, bench.tuning.machine.f32_lanes()},
      terms_(Contraction::of(*bench.group.anchor).terms),
      byte_signs_(bench.tuning.machine.byte_products),
      lanes_(type_.lanes),
      width_(bench.map.graph().shape(bench.group.anchor->inputs[1]).back().offset()),
      tile_(code_.array("tile", type_.element, Contraction::of(*bench.group.anchor).tile_rows * width_)),
      left_(tile_) {
    const Graph& graph = bench.map.graph();
    const ValueId factor = bench.group.anchor->inputs[0];
    Coordinates at = indices_over(graph.shape(factor), "k");
    const auto first_depth = std::copy(position.begin(), position.end() - 1, at.begin());
    const Coordinates depth(first_depth, at.end());
    const Access left = look_through_views(bench.map, bench.plan, {factor, at, {}});
    left_ = bench.elements.buffer_of(left.value);

    row_start_ = bench.elements.offset_of(left);
    for (const Coordinates& run : merge_axes(depth, {row_start_}))
        depth_loops_.push_back({extent_of(run), stride_along(row_start_, run.back()).value()});
    if (depth_loops_.empty()) depth_loops_.push_back({1, 0});
    for (const Dim& index : depth)
        row_start_ = row_start_ - (stride_along(row_start_, index).value() * index);
    depth_ = extent_of(depth);
    has_adjacent_rows_ = depth_loops_.size() == 1 && depth_loops_.front().stride == 1 &&
                         position.size() >= 2 &&
                         stride_along(row_start_, position[position.size() - 2]) == depth_;

    const std::int64_t rows = typical_value(extent_of(std::span(position).first(position.size() - 1)));
    left_elements_ = graph.type(left.value).element_count();
    const std::int64_t elements = typical_value(left_elements_);
    bytes_per_row_ = std::max<std::int64_t>(
                         std::min(typical_value(depth_), elements / std::max<std::int64_t>(rows, 1)), 1) *
                     4;
}

void TileSums::write(std::span<const Value> row_starts, const Panel& panel, std::int64_t unrolling) {
    row_starts_ = row_starts;
    panel_ = &panel;
    unrolling_ = unrolling;
    sums_.clear();
    while (std::ssize(sums_) * lanes_ < std::ssize(row_starts) * width_)
        sums_.push_back(code_.variable("sum", type_));
    // Without a term there is no run to write the tile.
    if (!provably_less(0, depth_)) {
        for (std::int64_t i = 0; i < std::ssize(sums_); ++i)
            code_.store(tile_, {code_.index(i * lanes_), lanes_}, tile_.like(0));
    }
    write_runs(depth_loops_, 0, 0);
}

TileSums::Lookahead TileSums::rows_ahead(std::int64_t pace) const {
    return {left_, cursor_.hold("ahead", left_elements_, row_start_), pace};
}

Value TileSums::read(const Dim& row, const Dim& vector) const {
    return code_.load(tile_, {cursor_.value((row * width_) + (vector * lanes_)), lanes_});
}

/// `steps_so_far` counts the trips of the enclosing depth loops, and `offset` is where they are in a row.
void TileSums::write_runs(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset) {
    const auto& [extent, stride] = loops.front();
    Dim inner_steps = 1;
    for (const DepthLoop& loop : loops.subspan(1)) inner_steps = inner_steps * loop.extent;
    if (!provably_at_most(inner_steps, longest_run)) {
        cursor_.loop("tap", extent, [&](const Dim& k) {
            write_runs(loops.subspan(1), (steps_so_far * extent) + k, offset + (k * stride));
        });
        return;
    }
    std::int64_t piece =
        longest_run /
        (inner_steps.is_constant() ? std::max<std::int64_t>(inner_steps.offset(), 1) : longest_run);
    // Runs of one length make loops of one length, whose ends the processor predicts.
    if (extent.is_constant() && extent.offset() > piece) {
        const std::int64_t unit = loops.size() == 1 ? unrolling_ : 1;
        piece = ceil_div(extent, ceil_div(extent, piece) * unit).offset() * unit;
    }
    cursor_.loop("run", ceil_div(extent, piece), [&](const Dim& run) {
        write_run(loops, steps_so_far, offset, run * piece, min((run + 1) * piece, extent));
    });
}

void TileSums::write_run(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset,
                         const Dim& begin, const Dim& end) {
    for (const Value& sum : sums_) code_.write(sum, sum.like(0));
    write_depth_loops(loops, steps_so_far, offset, begin, end);
    const auto address = [&](std::size_t sum) {
        return ir::Address{code_.index(static_cast<std::int64_t>(sum) * lanes_), lanes_};
    };
    cursor_.where(cursor_.is_nonnegative(steps_so_far + begin - 1), [&] {
        for (std::size_t i = 0; i < sums_.size(); ++i)
            code_.write(sums_[i], code_.load(tile_, address(i)) + code_.read(sums_[i]));
    });
    for (std::size_t i = 0; i < sums_.size(); ++i) code_.store(tile_, address(i), code_.read(sums_[i]));
}

/// The outermost loop goes from `begin` to `end`. If it is the only one, `begin` is a multiple of its
/// unrolling.
void TileSums::write_depth_loops(std::span<const DepthLoop> loops, const Dim& steps_so_far, const Dim& offset,
                                 const Dim& begin, const Dim& end) {
    const auto& [extent, stride] = loops.front();
    const auto step = [&](const Dim& k) { return (steps_so_far * extent) + k; };
    if (loops.size() > 1) {
        cursor_.loop("tap", extent, begin, end, [&](const Dim& k) {
            write_depth_loops(loops.subspan(1), step(k), offset + (k * stride), 0, loops[1].extent);
        });
        return;
    }
    const bool is_short = extent.is_constant() && extent.offset() < 2 * unrolling_;
    const std::int64_t unrolling = is_short ? std::max<std::int64_t>(extent.offset(), 1) : unrolling_;
    const Dim trips = floor_div(end, unrolling);
    cursor_.loop("depth", floor_div(extent, unrolling), floor_div(begin, unrolling), trips,
                 [&](const Dim& trip) {
                     if (panel_->lookahead)
                         panel_->lookahead->fetch(cursor_, step(trip * unrolling), unrolling_);
                     for (std::int64_t part = 0; part < unrolling; ++part) {
                         const Dim k = !panel_->lookahead ? (floor_div(extent, unrolling) * part) + trip
                                                          : (trip * unrolling) + part;
                         // Loads that moved up from a later step would find no free register.
                         if (part > 0 && row_starts_.size() > 1) code_.keep_order();
                         write_step(step(k), offset + (k * stride));
                     }
                 });
    if (floor_mod(extent, unrolling) == 0) return;
    cursor_.loop("rest", extent, trips * unrolling, end,
                 [&](const Dim& k) { write_step(step(k), offset + (k * stride)); });
}

void TileSums::Lookahead::fetch(Cursor& cursor, const Dim& first_step, std::int64_t steps) const {
    const auto line = static_cast<std::int64_t>(cache_line / size_of(buffer.type.element));
    for (std::int64_t ahead = 0; ahead < pace * steps; ahead += line)
        buffer.builder->prefetch(buffer, cursor.value(start + (first_step * pace) + ahead));
}

Value TileSums::multiply_add(Value factor, Value column, Value sum) {
    if (terms_ == 4) return code_.quad_products(factor, column, sum, byte_signs_.value());
    return terms_ == 2 ? sum + code_.pair_products(factor, column) : code_.multiply_add(factor, column, sum);
}

void TileSums::write_step(const Dim& step, const Dim& left_offset) {
    std::vector<Value> columns;
    for (std::int64_t column = 0; column < width_; column += lanes_)
        columns.push_back(panel_->read(step, column));
    const Value offset = cursor_.value(left_offset);
    auto sum = sums_.begin();
    for (const Value& row_start : row_starts_) {
        const Value factor = code_.splat(code_.load(left_, {row_start + offset}), lanes_);
        for (const Value& column : columns) {
            code_.write(*sum, multiply_add(factor, column, code_.read(*sum)));
            ++sum;
        }
    }
}

}  // namespace backplane::codegen::cpu
