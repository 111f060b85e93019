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
};

Dim rows_of(const Group& group) {
    const std::span<const Dim> frame = group.frame;
    return product(frame.first(frame.size() - 1).subspan(Contraction::of(*group.anchor).batch_axes));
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
                const Value factor = element_of(left_, at[1], step);
                return bench_.code.multiply_add(factor, element_of(right_, at[2], step), total);
            });
        team.if_first([&] { result_.write(at[1], at[2], sum); });
        return {team.workgroups(), concatenate("product of few rows, teams of ", team.shape().size)};
    }

    Dispatch write_tiled() {
        const Target& target = bench_.tuning.target;
        return bench_.tuning.allows_fp16 && element_ == DataType::f32 && target.fragments
                   ? write_fragments(*target.fragments)
                   : write_registers();
    }

private:
    Value element_of(const Factor& factor, const Dim& line, const Dim& step) {
        bench_.cursor.place(factor.line, line);
        bench_.cursor.place(factor.depth, step);
        std::optional<Value> element;
        bench_.elements.scoped([&] { element = bench_.elements.evaluate(factor.element); });
        return element.value();
    }

    [[nodiscard]] Shape grid_for(const Tile& tile) const {
        return {result_.batches(), ceil_div(result_.rows(), tile.rows),
                ceil_div(result_.columns(), tile.columns)};
    }

    [[nodiscard]] Tile choose_tile() const {
        const bool has_room = bench_.threads >= 256 && bench_.tuning.target.shared_bytes >= 32 << 10;
        const auto side_for = [&](const Dim& extent) {
            std::int64_t side = has_room ? 128 : 64;
            while (side > smallest_side && provably_at_most(extent, side / 2)) side /= 2;
            return side;
        };
        Tile tile{side_for(result_.rows()), side_for(result_.columns())};
        while (typical_value(product(grid_for(tile))) < enough_workgroups &&
               std::max(tile.rows, tile.columns) > 2 * smallest_side)
            (tile.rows >= tile.columns ? tile.rows : tile.columns) /= 2;
        return tile;
    }

    /// Finds this workgroup's tile, emits `multiply` for each slice, and gives what takes the tile's results.
    TileSink sum_tile(const Tile& tile, DataType staged, std::int64_t slice,
                      const std::function<void(const Panel& left, const Panel& right)>& multiply) {
        const Coordinates place = bench_.workgroup_in(grid_for(tile));
        bench_.cursor.place(result_.batch(), place[0]);
        const Dim first_row = place[1] * tile.rows;
        const Dim first_column = place[2] * tile.columns;
        const Panel left(bench_, staged, tile.rows, slice);
        const Panel right(bench_, staged, tile.columns, slice);
        const auto fill = [&](const Dim& first) {
            left.fill(left_, first_row, first);
            right.fill(right_, first_column, first);
        };
        for_each_slice(bench_, depth_, slice, fill, [&](const Dim&) { multiply(left, right); });
        return [=, this](const Dim& row, const Dim& column, Value sum) {
            result_.write(first_row + row, first_column + column, sum);
        };
    }

    Dispatch write_registers() {
        const Tile tile = choose_tile();
        const RegisterTile sums(bench_, ThreadGrid::of(bench_, result_.is_dense_down_rows()), element_,
                                tile.rows, tile.columns);
        sums.drain(sum_tile(tile, element_, slice_depth, [&](const Panel& left, const Panel& right) {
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
        const TileSink sink =
            sum_tile(tile, DataType::f16, 2 * shape.depth, [&](const Panel& left, const Panel& right) {
                for (const std::int64_t depth : {std::int64_t{0}, shape.depth}) {
                    for (std::int64_t own = 0; const Value& sum : sums) {
                        code.fragment(FragmentStep::multiply,
                                      {sum, load(FragmentStep::load_left, left, row_of(own), depth),
                                       load(FragmentStep::load_right, right, column_of(own), depth)});
                        ++own;
                    }
                }
            });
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
                concatenate("product in fp16 on matrix units, tiles of ", tile.rows, " x ", tile.columns)};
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

std::vector<Schedule> product_schedules(const Group& group) {
    const Dim rows = rows_of(group);
    const Dim has_many = provably_less(few_rows, rows) ? Dim(1) : min(max(rows - few_rows, 0), 1);
    const auto only_if = [](const Dim& holds, Dispatch (ProductSchedule::*write)()) {
        return [=](Workbench& bench) {
            Dispatch dispatch = (ProductSchedule(bench).*write)();
            dispatch.workgroups = dispatch.workgroups * holds;
            return dispatch;
        };
    };
    std::vector<Schedule> schedules{only_if(has_many, &ProductSchedule::write_tiled)};
    if (has_many != 1) schedules.emplace_back(only_if(1 - has_many, &ProductSchedule::write_narrow));
    return schedules;
}

}  // namespace backplane::codegen::gpu
