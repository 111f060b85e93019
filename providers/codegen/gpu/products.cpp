#include <numeric>

#include "codegen/attention.hpp"
#include "codegen/contraction.hpp"
#include "codegen/fusion.hpp"
#include "codegen/gpu/lowering.hpp"
#include "codegen/halves.hpp"
#include "codegen/tracing_builder.hpp"
#include "codegen/weights.hpp"
#include "codegen/windows.hpp"

namespace backplane::codegen::gpu {
namespace {

/// With fewer columns or less depth, most of a tile would be padding.
constexpr std::int64_t least_columns = 5;
constexpr std::int64_t least_depth = 4;
/// A product with fewer results leaves multiprocessors idle, unless its depth is cut into pieces.
constexpr std::int64_t enough_results = 1 << 16;
constexpr std::int64_t depth_piece = 1024;
/// What the attention schedule's panels take at most.
constexpr std::int64_t attention_shared_bytes = 24 << 10;
/// Smaller weights stay in the cache, so halving them would gain nothing.
constexpr std::int64_t least_halved_weights = 1 << 14;

class Lowering {
public:
    Lowering(Graph& graph, const Tuning& tuning)
        : build_(graph), tuning_(tuning), is_weight_(find_weights(graph)), uses_(graph.values.size(), 0) {
        for (const ValueId output : graph.outputs) ++uses_[output];
        for (const Node& node : graph.nodes) {
            for (const ValueId input : node.inputs) ++uses_[input];
        }
    }

    void run() && {
        Graph& graph = build_.graph();
        for (Node& node : std::exchange(graph.nodes, {})) {
            build_.set_origins(node.origins);
            if (const std::optional<ValueId> result = lower(node)) {
                build_.apply(Op::reshape, {*result}, {{"shape", build_.shape(node.output())}});
                graph.nodes.back().outputs = node.outputs;
            } else {
                graph.nodes.push_back(std::move(node));
            }
        }
    }

private:
    /// The softmax of `logits` along their last axis, but for a reshape of the others.
    struct Weighting {
        ValueId logits;
        std::vector<Origin> origins;
    };

    std::optional<ValueId> lower(const Node& node) {
        if (node.op == Op::reshape) follow_reshape(node);
        if (node.op == Op::softmax) return lower_softmax(node);
        if (node.op == Op::convolution) return lower_convolution(node);
        if (node.op != Op::dot) return std::nullopt;
        if (is_attention(node)) return lower_attention(node);
        return multiply(node.inputs[0], narrowed(node.inputs[1]), build_.rank(node.inputs[1]) - 2);
    }

    ValueId lower_softmax(const Node& node) {
        const ValueId x = node.inputs[0];
        const Integers axes{node.integer("axis")};
        if (axes[0] + 1 == std::ssize(build_.shape(x)) && uses_[node.output()] == 1)
            weightings_[node.output()] = {x, node.origins};
        const ValueId weights = build_.apply(Op::exp, {build_.sub(x, build_.reduce(x, axes, Combiner::max))});
        const ValueId total = build_.reduce(weights, axes, Combiner::add);
        return build_.mul(weights, build_.div(build_.scalar(DataType::f32, 1), total));
    }

    void follow_reshape(const Node& node) {
        const auto found = weightings_.find(node.inputs[0]);
        if (found != weightings_.end() && uses_[node.output()] == 1 && build_.rank(node.output()) > 0 &&
            build_.shape(node.output()).back() == build_.shape(node.inputs[0]).back())
            weightings_[node.output()] = found->second;
    }

    [[nodiscard]] bool is_attention(const Node& dot) const {
        const Shape weights = build_.shape(dot.inputs[0]);
        return weightings_.contains(dot.inputs[0]) && tuning_.fuses() &&
               tuning_.target.shared_bytes >= attention_shared_bytes &&
               build_.rank(dot.inputs[1]) == weights.size() && weights.back() != 0 &&
               !provably_at_most(weights.end()[-2], few_rows);
    }

    ValueId lower_attention(const Node& dot) {
        auto [logits, origins] = weightings_.at(dot.inputs[0]);
        origins.insert(origins.end(), dot.origins.begin(), dot.origins.end());
        build_.set_origins(std::move(origins));
        logits = build_.reshape(logits, build_.shape(dot.inputs[0]));
        return build_.add_own({.other_name = std::string(attention_name), .inputs = {logits, dot.inputs[1]}},
                              build_.type(dot.output()));
    }

    /// The depth goes by channel and then by tap, as the filter lies in memory, so nothing needs packing.
    ValueId lower_convolution(const Node& node) {
        const Shape filter = build_.shape(node.inputs[1]);
        const std::size_t rank = filter.size();
        const std::int64_t groups = node.integer("groups");
        ValueId windows = windows_of(build_, node, node.inputs[0],
                                     build_.scalar(build_.element(node.inputs[0]), 0), filter);
        windows =
            build_.transpose(windows, moving_axis(build_.rank(windows), build_.rank(windows) - 1, rank));
        ValueId weights =
            build_.reshape(narrowed(node.inputs[1]),
                           joined({groups, floor_div(filter[0], groups)}, std::span(filter).subspan(1)));
        weights = build_.transpose(weights, moving_axis(rank + 1, 1, rank));
        const ValueId sums = as_image(build_, node, multiply(windows, weights, 1));
        return node.inputs.size() < 3 ? sums : build_.add(sums, per_channel(build_, node, node.inputs[2]));
    }

    /// [batch..., rows..., depth...] by [batch..., depth..., columns].
    ValueId multiply(ValueId left, ValueId right, std::size_t batch_axes) {
        const Shape factor = build_.shape(left);
        const Dim columns = build_.shape(right).back();
        const std::size_t depth_axes = build_.rank(right) - batch_axes - 1;
        const std::span<const Dim> kept = std::span(factor).first(factor.size() - depth_axes);
        const TensorType result{build_.element(left), joined({kept.begin(), kept.end()}, Shape{columns})};
        const bool is_tiled = (result.element == DataType::f32 || result.element == DataType::i32) &&
                              !provably_at_most(product(kept.subspan(batch_axes)), few_rows) &&
                              !provably_less(columns, least_columns) &&
                              !provably_less(product(std::span(factor).last(depth_axes)), least_depth);
        if (is_tiled && depth_axes == 1 && typical_value(factor.back()) >= 8 * depth_piece &&
            typical_value(result.element_count()) < enough_results)
            return build_.reshape(multiply_in_pieces(left, right, batch_axes), result.shape);
        if (is_tiled) {
            const Contraction form{
                .batch_axes = batch_axes, .depth_axes = depth_axes, .tile_rows = 0, .staged = true};
            return build_.add_own(form.to_node({left, right}), result);
        }
        Shape spread = build_.shape(right);
        spread.insert(spread.begin() + static_cast<std::ptrdiff_t>(batch_axes), kept.size() - batch_axes, 1);
        const ValueId spread_right = build_.reshape(right, spread);
        const ValueId products = build_.mul(build_.reshape(left, joined(factor, Shape{1})), spread_right);
        Integers depth(depth_axes);
        std::iota(depth.begin(), depth.end(), std::ssize(kept));
        return build_.reshape(build_.reduce(products, depth, Combiner::add), result.shape);
    }

    /// The pieces of the depth become one more batch axis, which is then summed.
    ValueId multiply_in_pieces(ValueId left, ValueId right, std::size_t batch_axes) {
        const auto in_pieces = [&](ValueId x, std::size_t axis) {
            Shape shape = build_.shape(x);
            const Dim pieces = ceil_div(shape[axis], depth_piece);
            Shape padding(shape.size(), 0);
            padding[axis] = (pieces * depth_piece) - std::exchange(shape[axis], depth_piece);
            x = build_.pad(x, build_.scalar(build_.element(x), 0), Shape(shape.size(), 0), padding);
            shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), pieces);
            return build_.transpose(build_.reshape(x, shape), moving_axis(shape.size(), axis, batch_axes));
        };
        left = in_pieces(left, build_.rank(left) - 1);
        const ValueId parts = multiply(left, in_pieces(right, batch_axes), batch_axes + 1);
        return build_.reduce(parts, {static_cast<std::int64_t>(batch_axes)}, Combiner::add);
    }

    /// Where the caller allows it, weights are kept in 16 bits.
    ValueId narrowed(ValueId x) {
        const bool narrows = is_half(tuning_.factors()) && tuning_.target.stores_16_bits && is_weight_[x] &&
                             build_.element(x) == DataType::f32 && build_.producer(x).op == Op::constant &&
                             build_.type(x).element_count().offset() >= least_halved_weights;
        if (!narrows) return x;
        if (!halves_.contains(x)) {
            halves_[x] = build_.cast(x, tuning_.factors());
            keep_in_memory(build_.graph().nodes.back());
        }
        return build_.cast(halves_.at(x), DataType::f32);
    }

    TracingBuilder build_;
    const Tuning& tuning_;
    std::vector<bool> is_weight_;
    std::vector<int> uses_;
    std::map<ValueId, Weighting> weightings_;
    std::map<ValueId, ValueId> halves_;
};

}  // namespace

void lower_products(Graph& graph, const Tuning& tuning) {
    Lowering(graph, tuning).run();
}

}  // namespace backplane::codegen::gpu
