#include "codegen/gpu/tiles.hpp"

namespace backplane::codegen::gpu {
namespace {

using ir::Value;

/// An epilogue is written out for each of a thread's results only while that stays below this many nodes.
constexpr std::int64_t most_unrolled_nodes = 512;

Coordinates copy_of(std::span<const Dim> indices) {
    return {indices.begin(), indices.end()};
}

Coordinates element_in(const Graph& graph, ValueId value, const Coordinates& batch) {
    Coordinates at = indices_over(graph.shape(value), concatenate("factor", value, '_'));
    std::ranges::copy(batch, at.begin());
    return at;
}

}  // namespace

Factor Factor::left(const Graph& graph, ValueId value, const Coordinates& batch, std::size_t depth_axes) {
    const Coordinates at = element_in(graph, value, batch);
    const std::span<const Dim> own = std::span(at).subspan(batch.size());
    return {Access{value, at, {}}, copy_of(own.first(own.size() - depth_axes)),
            copy_of(own.last(depth_axes))};
}

Factor Factor::right(const Graph& graph, ValueId value, const Coordinates& batch) {
    Factor factor = left(graph, value, batch, 1);
    std::swap(factor.line, factor.depth);
    return factor;
}

Value Factor::evaluate(Workbench& bench, const Dim& at_line, const Dim& at_depth) const {
    bench.cursor.place(line, at_line);
    bench.cursor.place(depth, at_depth);
    std::optional<Value> result;
    bench.elements.scoped([&] { result = bench.elements.evaluate(element); });
    return result.value();
}

Panel::Panel(Workbench& bench, DataType element, std::int64_t lines, std::int64_t depth, std::int64_t gap)
    : bench_(bench),
      lines_(lines),
      depth_(depth),
      stride_(lines + gap),
      memory_(bench.code.shared("panel", element, stride_ * depth)) {}

void Panel::fill(const Factor& factor, const Dim& first_line, const Dim& first_depth) const {
    const Dim lines = extent_of(factor.line);
    const Dim depth = extent_of(factor.depth);
    // A thread that keeps its line works out less of each address, so that is worth a small stride.
    const bool along_depth =
        bench_.stride_of(factor.element, factor.depth) * 2 < bench_.stride_of(factor.element, factor.line);
    const std::int64_t trips = ceil_div(Dim(lines_ * depth_), bench_.threads).offset();
    const Dim thread = bench_.thread();
    bench_.code.unrolled_loop("copy", trips, [&](Value trip) {
        const Dim item = (bench_.cursor.bind("copy", trips, trip) * bench_.threads) + thread;
        const Dim line = along_depth ? floor_div(item, depth_) : floor_mod(item, lines_);
        const Dim step = along_depth ? floor_mod(item, depth_) : floor_div(item, lines_);
        bench_.if_below(item, lines_ * depth_, [&](const Dim&) {
            const Dim inside = bench_.clamp(first_line + line, lines);
            const Value element = factor.evaluate(bench_, inside, bench_.clamp(first_depth + step, depth));
            const Value value = select(bench_.is_below(first_depth + step, depth), element, element.like(0));
            bench_.store(memory_, offset_of(line, step), bench_.code.cast(value, memory_.type.element));
        });
    });
}

void for_each_slice(Workbench& bench, const Dim& depth, std::int64_t slice,
                    const std::function<void(const Dim&)>& fill,
                    const std::function<void(const Dim&)>& multiply) {
    bench.cursor.loop("slice", ceil_div(depth, slice), [&](const Dim& number) {
        fill(number * slice);
        bench.code.barrier();
        multiply(number * slice);
        bench.code.barrier();
    });
}

ThreadGrid ThreadGrid::of(Workbench& bench, bool down_rows) {
    const std::int64_t other = bench.threads / side;
    const Dim thread = bench.thread();
    const Dim near = bench.cursor.hold("near", side, floor_mod(thread, side));
    const Dim far = bench.cursor.hold("far", other, floor_div(thread, side));
    return down_rows ? ThreadGrid{side, other, near, far} : ThreadGrid{other, side, far, near};
}

RegisterTile::RegisterTile(Workbench& bench, ThreadGrid grid, DataType element, std::int64_t rows,
                           std::int64_t columns)
    : bench_(bench),
      grid_(std::move(grid)),
      own_rows_(rows / grid_.rows),
      own_columns_(columns / grid_.columns) {
    for (std::int64_t i = 0; i < own_rows_ * own_columns_; ++i) {
        const Value sum = sums_.emplace_back(bench.code.variable("sum", {element}));
        bench.code.write(sum, sum.like(0));
    }
}

void RegisterTile::add_products(const Panel& left, const Dim& left_depth, const Panel& right) const {
    ir::Builder& code = bench_.code;
    bench_.cursor.loop("step", right.depth(), [&](const Dim& step) {
        std::vector<Value> columns;
        columns.reserve(static_cast<std::size_t>(own_columns_));
        for (std::int64_t j = 0; j < own_columns_; ++j)
            columns.push_back(bench_.load(right.memory(), right.offset_of(column(j), step)));
        for (std::int64_t i = 0; i < own_rows_; ++i) {
            const Value factor = bench_.load(left.memory(), left.offset_of(row(i), left_depth + step));
            for (std::int64_t j = 0; const Value& other : columns) {
                const Value total = sum(i, j++);
                code.write(total, code.multiply_add(factor, other, code.read(total)));
            }
        }
    });
}

void RegisterTile::drain(const TileSink& sink) const {
    ir::Builder& code = bench_.code;
    const std::int64_t count = std::ssize(sums_);
    // The sums themselves must not be indexed by a counter, or they would leave the registers.
    const Value results = code.array("results", sums_.front().type.element, count);
    for (std::int64_t i = 0; const Value& sum : sums_) bench_.store(results, i++, code.read(sum));
    const auto take = [&](Value counter) {
        const Dim own = bench_.cursor.bind("result", count, counter);
        sink(row(floor_div(own, own_columns_)), column(floor_mod(own, own_columns_)),
             bench_.load(results, own));
    };
    if (count * std::ssize(bench_.group.nodes) <= most_unrolled_nodes) {
        code.unrolled_loop("result", count, take);
    } else {
        code.loop("result", code.index(0), code.index(count), take);
    }
}

TiledResult::TiledResult(Workbench& bench, std::size_t batch_axes)
    : bench_(bench), footprint_(footprint_of(bench.map, bench.plan, bench.group)) {
    const std::span<const Dim> at = footprint_.position;
    batch_ = copy_of(at.first(batch_axes));
    rows_ = copy_of(at.first(at.size() - 1).subspan(batch_axes));
    columns_ = {at.back()};
}

bool TiledResult::is_dense_down_rows() const {
    return bench_.stride_of(footprint_.root, rows_) < bench_.stride_of(footprint_.root, columns_);
}

void TiledResult::write(const Dim& row, const Dim& column, Value result) const {
    bench_.if_below(row, rows(), [&](const Dim& own_row) {
        bench_.if_below(column, columns(), [&](const Dim& own_column) {
            bench_.cursor.place(rows_, own_row);
            bench_.cursor.place(columns_, own_column);
            bench_.elements.define(bench_.group.anchor->output(), result);
            bench_.elements.store(footprint_.root, bench_.elements.compute(footprint_.root));
        });
    });
}

}  // namespace backplane::codegen::gpu
