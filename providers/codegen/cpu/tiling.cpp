#include "codegen/cpu/tiling.hpp"

#include <backplane/graph/builder.hpp>

#include "codegen/contraction.hpp"
#include "codegen/halves.hpp"
#include "codegen/indexing.hpp"

namespace backplane::codegen::cpu {
namespace {

/// With fewer columns most lanes would be idle, and summing along the depth is faster.
constexpr std::int64_t least_columns = 4;
/// With fewer rows, packing a tensor in every run costs more than it saves.
constexpr std::int64_t least_rows_to_pack = 4;

struct Tile {
    std::int64_t rows;
    std::int64_t width;
};

double used_share(std::int64_t count, std::int64_t step) {
    const std::int64_t steps = (count + step - 1) / step;
    return static_cast<double>(count) / static_cast<double>(steps * step);
}

/// The tile that fits the registers and keeps the multipliers busiest.
Tile choose_tile(const Dim& row_count, const Dim& column_count, const Machine& machine) {
    constexpr std::int64_t most_rows = 8;  // Each row takes an address register.
    constexpr std::int64_t plenty = 840;
    // A symbolic batch is often 1, so rows that are many even then are worth fitting.
    const std::int64_t least = std::max<std::int64_t>(typical_value(row_count, 1), 1);
    const std::int64_t rows = row_count.is_constant() || least >= 16 ? least : plenty;
    const std::int64_t columns = std::max<std::int64_t>(typical_value(column_count), 1);

    Tile best{1, machine.f32_lanes()};
    double best_score = 0;
    for (std::int64_t vectors = 1; vectors <= 8; ++vectors) {
        for (std::int64_t height = 1; height <= std::min(most_rows, rows); ++height) {
            const std::int64_t sums = height * vectors;
            if (sums + (height == 1 ? 0 : vectors) + 1 > machine.vector_registers) break;
            // Two multipliers with a latency of four need eight independent sums; loads cost a little.
            const double cost = static_cast<double>(std::max({sums, height + vectors, std::int64_t{9}})) +
                                (0.25 * static_cast<double>(vectors)) + (0.1 * static_cast<double>(height)) +
                                0.5;
            const Tile tile{height, vectors * machine.f32_lanes()};
            const double score =
                used_share(rows, height) * used_share(columns, tile.width) * static_cast<double>(sums) / cost;
            if (score <= best_score) continue;
            best = tile;
            best_score = score;
        }
    }
    return best;
}

Shape joined(Shape first, std::span<const Dim> second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

/// The axes 0 to `rank` - 1 with `from` moved to position `to`.
Integers moving_axis(std::size_t rank, std::size_t from, std::size_t to) {
    Integers order(rank);
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + static_cast<std::ptrdiff_t>(from));
    order.insert(order.begin() + static_cast<std::ptrdiff_t>(to), static_cast<std::int64_t>(from));
    return order;
}

class Lowering {
public:
    Lowering(Graph& graph, const Tuning& tuning) : graph_(graph), build_(graph), tuning_(tuning) {}

    void run() {
        is_weight_.assign(graph_.values.size(), false);
        for (Node& node : std::exchange(graph_.nodes, {})) {
            is_weight_[node.output()] =
                std::ranges::all_of(node.inputs, [&](ValueId input) { return is_weight_[input]; }) &&
                graph_.type(node.output()).is_static();
            if (node.op != Op::dot && node.op != Op::convolution) {
                graph_.nodes.push_back(std::move(node));
                continue;
            }
            origins_ = node.origins;
            build_.set_origins(origins_);
            const ValueId result = node.op == Op::dot ? lower_dot(node) : lower_convolution(node);
            build_.apply(Op::reshape, {result}, {{"shape", build_.shape(node.output())}});
            graph_.nodes.back().outputs = node.outputs;
        }
    }

private:
    ValueId lower_dot(const Node& node) {
        const ValueId left = node.inputs[0];
        const ValueId right = node.inputs[1];
        const Shape shape = build_.shape(left);
        const std::size_t batch_axes = build_.rank(right) - 2;
        const Dim rows = product(std::span(shape).subspan(batch_axes, shape.size() - batch_axes - 1));
        const bool tiled = tuning_.tiles() && build_.element(left) == DataType::f32 &&
                           !provably_less(build_.shape(right).back(), least_columns) &&
                           (is_weight_[right] || !provably_less(rows, least_rows_to_pack));
        if (tiled) return contract(left, right, batch_axes, 1);

        Shape spread = build_.shape(right);
        spread.insert(spread.end() - 2, 1);
        const ValueId columns = build_.reshape(right, spread);
        const ValueId products = build_.mul(build_.reshape(left, joined(shape, Shape{1})), columns);
        return build_.reduce(products, {std::ssize(shape) - 1}, Combiner::add);
    }

    /// A view of `input` as [groups, batch, outputs..., taps..., channels of the group].
    ValueId windows_of(ValueId input, const Node& node) {
        const Shape filter = build_.shape(node.inputs[1]);
        const Shape result = build_.shape(node.output());
        const std::size_t spatial = filter.size() - 2;
        Shape shape = joined({node.integer("groups"), result[0]}, std::span(result).subspan(2));
        shape = joined(joined(shape, std::span(filter).subspan(2)), Shape{filter[1]});

        const auto scaled_position = [&](std::size_t axis, const Dim& scale) {
            Shape line(shape.size(), 1);
            line[axis] = shape[axis];
            const ValueId position = build_.iota(line, axis);
            return build_.mul(position, build_.dim(scale));
        };
        const auto index = [&](std::size_t outer, const Dim& outer_step, std::size_t inner,
                               const Dim& inner_step) {
            const ValueId start = scaled_position(outer, outer_step);
            return build_.add(start, scaled_position(inner, inner_step));
        };
        std::vector<ValueId> operands{input, index(0, filter[1], shape.size() - 1, 1)};
        for (std::size_t axis = 0; axis < spatial; ++axis) {
            operands.push_back(index(2 + axis, node.integers("strides")[axis], 2 + spatial + axis,
                                     node.integers("dilations")[axis]));
        }
        Integers sources(filter.size(), -1);
        sources[0] = 1;
        return build_.apply(Op::gather, operands, {{"sources", sources}, {"shape", shape}, {"in_range", 1}});
    }

    ValueId lower_convolution(const Node& node) {
        const Shape filter = build_.shape(node.inputs[1]);
        const Shape result = build_.shape(node.output());
        const std::size_t rank = filter.size();
        const std::int64_t groups = node.integer("groups");
        const Dim outputs = floor_div(filter[0], groups);

        const ValueId padded =
            build_.pad(node.inputs[0], build_.scalar(DataType::f32, 0), joined({0, 0}, node.dims("low")),
                       joined({0, 0}, node.dims("high")));
        // [groups, outputs, channels, taps...] becomes [groups, taps..., channels, outputs].
        ValueId weights =
            build_.reshape(node.inputs[1], joined({groups, outputs}, std::span(filter).subspan(1)));
        weights = build_.transpose(weights, moving_axis(rank + 1, 2, rank));
        weights = build_.transpose(weights, moving_axis(rank + 1, 1, rank));

        // [groups, batch, positions..., outputs] becomes [batch, groups, outputs, positions...].
        ValueId sums = contract(windows_of(padded, node), weights, 1, rank - 1);
        sums = build_.transpose(sums, moving_axis(rank + 1, 1, 0));
        sums = build_.reshape(build_.transpose(sums, moving_axis(rank + 1, rank, 2)), result);
        if (node.inputs.size() < 3) return sums;
        Shape per_channel(rank, 1);
        per_channel[1] = result[1];
        return build_.add(sums, build_.reshape(node.inputs[2], per_channel));
    }

    /// `right` is [batch..., depth..., columns].
    ValueId contract(ValueId left, ValueId right, std::size_t batch_axes, std::size_t depth_axes) {
        Shape shape = build_.shape(left);
        shape.resize(shape.size() - depth_axes);
        Shape split = build_.shape(right);
        const Dim columns = split.back();
        const Tile tile =
            choose_tile(product(std::span(shape).subspan(batch_axes)), columns, tuning_.machine);

        const Dim panel_count = ceil_div(columns, tile.width);
        Shape padding(split.size(), 0);
        padding.back() = (panel_count * tile.width) - columns;
        ValueId panels = build_.pad(right, build_.scalar(DataType::f32, 0), Shape(split.size(), 0), padding);
        split.back() = panel_count;
        split.emplace_back(tile.width);
        panels = build_.transpose(build_.reshape(panels, split),
                                  moving_axis(split.size(), split.size() - 2, batch_axes));

        shape.push_back(columns);
        const ValueId result = graph_.add_value({DataType::f32, shape});
        graph_.nodes.push_back(Contraction{batch_axes, depth_axes, tile.rows}.to_node(left, panels, result));
        graph_.nodes.back().origins = origins_;
        return result;
    }

    Graph& graph_;
    GraphBuilder build_;
    Tuning tuning_;
    std::vector<bool> is_weight_;
    std::vector<Origin> origins_;
};

}  // namespace

bool is_tiled_convolution(const Graph& graph, const Node& node, const Tuning& tuning) {
    const TensorType& filter = graph.type(node.inputs[1]);
    return tuning.tiles() && (filter.element == DataType::f32 || is_half(filter.element)) &&
           !provably_less(floor_div(filter.shape[0], node.integer("groups")), 2);
}

void lower_contractions(Graph& graph, const Tuning& tuning) {
    Lowering(graph, tuning).run();
}

}  // namespace backplane::codegen::cpu
