#include "codegen/contraction.hpp"
#include "codegen/gpu/lowering.hpp"
#include "codegen/gpu/team.hpp"
#include "codegen/gpu/tiles.hpp"

namespace backplane::codegen::gpu {
namespace {

using ir::FragmentStep;
using ir::Value;

constexpr std::int64_t slice_depth = 16;
/// Larger tiles use each loaded element more often, but only pay while they leave work for every
/// multiprocessor.
constexpr std::int64_t enough_workgroups = 96;
constexpr std::int64_t smallest_side = 16;
/// A subgroup has this many fragments by as many, and a workgroup this many subgroups by as many.
constexpr std::int64_t fragments_a_side = 2;

struct Tile {
    std::int64_t rows;
    std::int64_t columns;

    bool operator==(const Tile&) const = default;
};

/// A product's result as [batches, rows, columns].
struct Extents {
    Dim batches;
    Dim rows;
    Dim columns;

    static Extents of(const Group& group) {
        const std::span<const Dim> frame = group.frame;
        const std::size_t batch_axes = Contraction::of(*group.anchor).batch_axes;
        return {product(frame.first(batch_axes)), product(frame.first(frame.size() - 1).subspan(batch_axes)),
                frame.back()};
    }

    [[nodiscard]] Shape grid(const Tile& tile) const {
        return {batches, ceil_div(rows, tile.rows), ceil_div(columns, tile.columns)};
    }

    [[nodiscard]] Tile tile_up_to(Tile tile) const {
        while (tile.rows > smallest_side && provably_at_most(rows, tile.rows / 2)) tile.rows /= 2;
        while (tile.columns > smallest_side && provably_at_most(columns, tile.columns / 2)) tile.columns /= 2;
        return tile;
    }
};

constexpr Tile small_tile{32, 32};

/// Where sizes are not known yet, it must serve from where the small tile leaves off.
Tile choose_tile(const Extents& extents, const Target& target) {
    const std::int64_t side = target.threads >= 256 && target.shared_bytes >= 32 << 10 ? 128 : 64;
    if (!product(extents.grid(small_tile)).is_constant()) return extents.tile_up_to({64, side});
    Tile tile = extents.tile_up_to({side, side});
    while (product(extents.grid(tile)).offset() < enough_workgroups &&
           std::max(tile.rows, tile.columns) > small_tile.rows)
        (tile.rows >= tile.columns ? tile.rows : tile.columns) /= 2;
    return tile;
}

class ProductSchedule {
public:
    explicit ProductSchedule(Workbench& bench)
        : bench_(bench),
          node_(*bench.group.anchor),
          element_(bench.graph.type(node_.output()).element),
          result_(bench, Contraction::of(node_).batch_axes),
          left_(
              Factor::left(bench.graph, node_.inputs[0], result_.batch(), Contraction::of(node_).depth_axes)),
          right_(Factor::right(bench.graph, node_.inputs[1], result_.batch())),
          depth_(extent_of(left_.depth)) {}

    /// With few rows all the time goes into reading the right operand, so a team takes each result.
    Dispatch write_narrow() {
        const Shape results{result_.batches(), result_.rows(), result_.columns()};
        const bool is_dense =
            bench_.stride_of(right_.element, right_.depth) < bench_.stride_of(right_.element, right_.line);
        Team team(bench_, choose_team(bench_, result_.batches() * result_.columns(), depth_, is_dense),
                  product(results));
        const Coordinates at = delinearize(team.row(), results);
        bench_.cursor.place(result_.batch(), at[0]);
        const Value sum =
            team.reduce(depth_, false, Combiner::add, element_, [&](Value total, const Dim& step) {
                const Value factor = left_.evaluate(bench_, at[1], step);
                return bench_.code.multiply_add(factor, right_.evaluate(bench_, at[2], step), total);
            });
        team.if_first([&] { result_.write(at[1], at[2], sum); });
        return {team.workgroups(), concatenate("product of few rows, teams of ", team.shape().size)};
    }

    Dispatch write_registers(const Tile& tile) {
        const RegisterTile sums(bench_, ThreadGrid::of(bench_, result_.is_dense_down_rows()), element_,
                                tile.rows, tile.columns);
        sums.drain(sum_tile(tile, element_, slice_depth, 1, [&](const Panel& left, const Panel& right) {
            sums.add_products(left, 0, right);
        }));
        return {product(grid_for(tile)), concatenate("product, tiles of ", tile.rows, " x ", tile.columns)};
    }

    Dispatch write_fragments(const FragmentShape& shape) {
        ir::Builder& code = bench_.code;
        constexpr std::int64_t each = fragments_a_side * fragments_a_side;
        const std::int64_t subgroup = bench_.tuning.target.subgroup;
        bench_.threads = each * subgroup;
        const Tile tile{each * shape.rows, each * shape.columns};
        const Dim thread = bench_.thread();
        const Coordinates corner = delinearize(floor_div(thread, subgroup), Shape(2, fragments_a_side));
        const auto row_of = [&](std::int64_t own) {
            return ((corner[0] * fragments_a_side) + (own / fragments_a_side)) * shape.rows;
        };
        const auto column_of = [&](std::int64_t own) {
            return ((corner[1] * fragments_a_side) + (own % fragments_a_side)) * shape.columns;
        };

        std::vector<Value> sums;
        while (std::ssize(sums) < each) sums.push_back(code.fragment(FragmentStep::zeros));
        const auto load = [&](FragmentStep step, const Panel& panel, const Dim& line, std::int64_t depth) {
            return code.fragment(step, {panel.memory(), bench_.cursor.value(panel.offset_of(line, depth)),
                                        code.index(panel.stride())});
        };
        const auto multiply = [&](const Panel& left, const Panel& right) {
            for (const std::int64_t depth : {std::int64_t{0}, shape.depth}) {
                std::vector<Value> rows;
                std::vector<Value> columns;
                for (std::int64_t own = 0; own < fragments_a_side; ++own) {
                    rows.push_back(
                        load(FragmentStep::load_left, left, row_of(own * fragments_a_side), depth));
                    columns.push_back(load(FragmentStep::load_right, right, column_of(own), depth));
                }
                for (auto sum = sums.begin(); const Value& row : rows) {
                    for (const Value& column : columns)
                        code.fragment(FragmentStep::multiply, {*sum++, row, column});
                }
            }
        };
        const DataType staged = bench_.tuning.factors();
        const TileSink sink =
            sum_tile(tile, staged, 2 * shape.depth,
                     shape.alignment / static_cast<std::int64_t>(size_of(staged)), multiply);
        // Which thread holds which element is the driver's secret, so the epilogue starts from shared memory.
        const Value results = code.shared("results", DataType::f32, tile.rows * tile.columns);
        for (std::int64_t own = 0; const Value& sum : sums) {
            code.fragment(FragmentStep::store,
                          {results, bench_.cursor.value((row_of(own) * tile.columns) + column_of(own)),
                           code.index(tile.columns), sum});
            ++own;
        }
        code.barrier();
        drain(results, tile, sink);
        return {product(grid_for(tile)),
                concatenate("product in ", reduced_precisions.at(bench_.tuning.precision),
                            " on matrix units, tiles of ", tile.rows, " x ", tile.columns)};
    }

private:
    [[nodiscard]] Shape grid_for(const Tile& tile) const { return Extents::of(bench_.group).grid(tile); }

    /// Finds this workgroup's tile, emits `multiply` for each slice, and gives what takes the tile's results.
    TileSink sum_tile(const Tile& tile, DataType staged, std::int64_t slice, std::int64_t gap,
                      const std::function<void(const Panel& left, const Panel& right)>& multiply) {
        const Coordinates place = bench_.workgroup_in(grid_for(tile));
        bench_.cursor.place(result_.batch(), place[0]);
        const Dim first_row = place[1] * tile.rows;
        const Dim first_column = place[2] * tile.columns;
        const Panel left(bench_, staged, tile.rows, slice, gap);
        const Panel right(bench_, staged, tile.columns, slice, gap);
        const auto fill = [&](const Dim& first) {
            left.fill(left_, first_row, first);
            right.fill(right_, first_column, first);
        };
        for_each_slice(bench_, depth_, slice, fill, [&](const Dim&) { multiply(left, right); });
        return [=, this](const Dim& row, const Dim& column, Value sum) {
            result_.write(first_row + row, first_column + column, sum);
        };
    }

    void drain(Value results, const Tile& tile, const TileSink& sink) {
        const bool down_rows = result_.is_dense_down_rows();
        const Dim thread = bench_.thread();
        bench_.cursor.loop("result", tile.rows * tile.columns / bench_.threads, [&](const Dim& trip) {
            const Dim item = (trip * bench_.threads) + thread;
            const Dim row = down_rows ? floor_mod(item, tile.rows) : floor_div(item, tile.columns);
            const Dim column = down_rows ? floor_div(item, tile.rows) : floor_mod(item, tile.columns);
            sink(row, column, bench_.load(results, (row * tile.columns) + column));
        });
    }

    Workbench& bench_;
    const Node& node_;
    DataType element_;
    TiledResult result_;
    Factor left_;
    Factor right_;
    Dim depth_;
};

}  // namespace

std::vector<Schedule> product_schedules(const Graph& graph, const Group& group, const Tuning& tuning) {
    std::vector<Schedule> schedules;
    const auto add_if = [&](const Dim& holds, const auto& write) {
        add_alternative(schedules, holds, [=](Workbench& bench) {
            ProductSchedule schedule(bench);
            return write(schedule);
        });
    };
    const Extents extents = Extents::of(group);
    const Dim has_many_rows = exceeds(extents.rows, few_rows);
    add_if(1 - has_many_rows, std::mem_fn(&ProductSchedule::write_narrow));
    const auto fragments = tuning.target.fragments.find(tuning.precision);
    if (fragments != tuning.target.fragments.end() &&
        graph.type(group.anchor->output()).element == DataType::f32) {
        add_if(has_many_rows, [shape = fragments->second](ProductSchedule& schedule) {
            return schedule.write_fragments(shape);
        });
        return schedules;
    }
    const Tile small = extents.tile_up_to(small_tile);
    const Tile large = choose_tile(extents, tuning.target);
    const Dim is_large =
        large == small ? Dim(1) : exceeds(product(extents.grid(large)), enough_workgroups - 1);
    add_if(has_many_rows * (1 - is_large),
           [=](ProductSchedule& schedule) { return schedule.write_registers(small); });
    add_if(has_many_rows * is_large,
           [=](ProductSchedule& schedule) { return schedule.write_registers(large); });
    return schedules;
}

}  // namespace backplane::codegen::gpu
