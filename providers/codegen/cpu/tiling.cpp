#include "codegen/cpu/tiling.hpp"

#include "codegen/cpu/encoded_panels.hpp"
#include "codegen/cpu/narrow_products.hpp"
#include "codegen/cpu/product_builder.hpp"
#include "codegen/cpu/winograd.hpp"
#include "codegen/halves.hpp"
#include "codegen/view_sinking.hpp"
#include "codegen/weights.hpp"

namespace backplane::codegen::cpu {
namespace {

/// With fewer columns most lanes would be idle, and summing along the depth is faster.
constexpr std::int64_t least_columns = 4;
/// With fewer rows, packing a tensor in every run costs more than it saves.
constexpr std::int64_t least_rows_to_pack = 4;
/// Smaller weights stay in the cache, so decoding them in every run would gain nothing.
constexpr std::int64_t least_encoded_weights = 1 << 14;

bool has_tiles(DataType type) {
    return type == DataType::f32 || type == DataType::i32;
}

class Lowering {
public:
    Lowering(Graph& graph, const Tuning& tuning)
        : graph_(graph), build_(graph, tuning.machine), tuning_(tuning), is_weight_(find_weights(graph)) {}

    void run() {
        for (Node& node : std::exchange(graph_.nodes, {})) {
            if (node.op != Op::dot && node.op != Op::convolution) {
                graph_.nodes.push_back(std::move(node));
                continue;
            }
            build_.set_origins(node.origins);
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
        const bool tiled = tuning_.tiles() && has_tiles(build_.element(left)) &&
                           !provably_less(build_.shape(right).back(), least_columns) &&
                           (is_weight_[right] || !provably_less(rows, least_rows_to_pack));
        if (tiled && batch_axes == 0 && is_weight_[right] &&
            build_.type(right).element_count().offset() >= least_encoded_weights)
            return multiply_by_weights(left, right);
        if (tiled) return multiply(left, right, {.batch_axes = batch_axes});

        Shape spread = build_.shape(right);
        spread.insert(spread.end() - 2, 1);
        const ValueId columns = build_.reshape(right, spread);
        const ValueId products = build_.mul(build_.reshape(left, joined(shape, Shape{1})), columns);
        return build_.reduce(products, {std::ssize(shape) - 1}, Combiner::add);
    }

    ValueId multiply(ValueId left, ValueId right, ProductForm form) {
        if (const std::optional<ValueId> sums = multiply_bytes(left, right, form)) return *sums;
        const std::size_t depth = build_.rank(left) - 1;
        if (!can_pair(build_, left, depth) || !can_pair(build_, right, form.batch_axes))
            return build_.contract(left, right, form);
        form.terms = 2;
        if (!paired_rows_.contains(left)) paired_rows_[left] = fold_terms(build_, left, depth, 2);
        return build_.contract(paired_rows_.at(left), fold_terms(build_, right, form.batch_axes, 2), form);
    }

    /// The sum of (x - a)(w - b) is that of x w, less b times that of x, less a times that of w - b.
    std::optional<ValueId> multiply_bytes(ValueId left, ValueId right, ProductForm form) {
        const std::optional<ir::ByteSigns> signs = tuning_.machine.byte_products;
        if (!signs) return std::nullopt;
        const std::size_t depth = build_.rank(left) - 1;
        const auto rows = as_bytes(build_, left, depth,
                                   signs == ir::ByteSigns::unsigned_by_signed ? DataType::u8 : DataType::i8);
        const auto columns = as_bytes(build_, right, form.batch_axes, DataType::i8);
        if (!rows || !columns) return std::nullopt;
        form.terms = 4;
        const ValueId quads = fold_terms(build_, rows->bytes, depth, 4);
        ValueId sums = build_.contract(quads, fold_terms(build_, columns->bytes, form.batch_axes, 4), form);
        const auto correct = [&](const std::optional<ValueId>& zero_point, ValueId other, std::size_t axis) {
            if (!zero_point) return;
            const ValueId total =
                build_.reduce(sink_views(build_, other), {static_cast<std::int64_t>(axis)}, Combiner::add);
            sums = build_.sub(sums, build_.mul(*zero_point, total));
        };
        correct(columns->zero_point, rows->bytes, depth);
        correct(rows->zero_point, right, form.batch_axes);
        return sums;
    }

    ValueId multiply_by_weights(ValueId left, ValueId weights) {
        const ProductForm form{.keeps_encoding = true};
        const Precision precision = tuning_.precision;
        if (precision == Precision::model || build_.element(left) != DataType::f32 ||
            is_encoded(build_, weights))
            return multiply(left, weights, form);
        if (precision == Precision::bf16 || precision == Precision::fp16) {
            const ValueId halves =
                build_.cast(weights, precision == Precision::bf16 ? DataType::bf16 : DataType::f16);
            return multiply(left, build_.cast(halves, DataType::f32), form);
        }
        // A longer sum of bytes' products could overflow.
        if (precision != Precision::int8 || build_.shape(weights)[0].offset() > INT32_MAX / (127 * 127))
            return multiply(left, weights, form);
        if (!quantized_rows_.contains(left))
            quantized_rows_.emplace(left, quantize_lines(build_, left, build_.rank(left) - 1));
        const Quantized rows = quantized_rows_.at(left);
        const Quantized columns = quantize_lines(build_, weights, 0);
        const ValueId sums = build_.cast(multiply(rows.steps, columns.steps, form), DataType::f32);
        return build_.mul(build_.mul(sums, columns.scale), rows.scale);
    }

    /// A view of `input` as [groups, batch, outputs..., taps..., channels of the group].
    ValueId windows_of(ValueId input, const Shape& filter, const Node& node) {
        const Shape result = build_.shape(node.output());
        const std::size_t spatial = filter.size() - 2;
        Shape shape = joined({node.integer("groups"), result[0]}, std::span(result).subspan(2));
        shape = joined(joined(shape, std::span(filter).subspan(2)), Shape{filter[1]});

        std::vector<ValueId> operands{input, build_.window_index(shape, 0, filter[1], shape.size() - 1, 1)};
        for (std::size_t axis = 0; axis < spatial; ++axis) {
            operands.push_back(build_.window_index(shape, 2 + axis, node.integers("strides")[axis],
                                                   2 + spatial + axis, node.integers("dilations")[axis]));
        }
        Integers sources(filter.size(), -1);
        sources[0] = 1;
        return build_.apply(Op::gather, operands, {{"sources", sources}, {"shape", shape}, {"in_range", 1}});
    }

    ValueId convolve_directly(const Node& node) {
        ValueId image = node.inputs[0];
        ValueId weights = node.inputs[1];
        const std::int64_t groups = node.integer("groups");
        const bool of_pairs = groups == 1 && can_pair(build_, image, 1) && can_pair(build_, weights, 1);
        if (of_pairs) {
            image = fold_terms(build_, image, 1, 2);
            weights = fold_terms(build_, weights, 1, 2);
        }
        const Shape filter = build_.shape(weights);
        const Shape result = build_.shape(node.output());
        const std::size_t rank = filter.size();
        const Dim outputs = floor_div(filter[0], groups);

        const ValueId padded =
            build_.pad(image, build_.scalar(build_.element(image), 0), joined({0, 0}, node.dims("low")),
                       joined({0, 0}, node.dims("high")));
        // [groups, outputs, channels, taps...] becomes [groups, taps..., channels, outputs].
        weights = build_.reshape(weights, joined({groups, outputs}, std::span(filter).subspan(1)));
        weights = build_.transpose(weights, moving_axis(rank + 1, 2, rank));
        weights = build_.transpose(weights, moving_axis(rank + 1, 1, rank));

        // [groups, batch, positions..., outputs] becomes [batch, groups, outputs, positions...].
        ValueId sums = build_.contract(windows_of(padded, filter, node), weights, {1, of_pairs ? 2 : 1});
        sums = build_.transpose(sums, moving_axis(rank + 1, 1, 0));
        return build_.reshape(build_.transpose(sums, moving_axis(rank + 1, rank, 2)), result);
    }

    ValueId lower_convolution(const Node& node) {
        const bool may_transform =
            tuning_.winograd && is_weight_[node.inputs[1]] && build_.element(node.output()) == DataType::f32;
        const WinogradForm* form = may_transform ? choose_winograd(graph_, node) : nullptr;
        const ValueId sums =
            form != nullptr ? convolve_by_winograd(build_, node, *form) : convolve_directly(node);
        if (node.inputs.size() < 3) return sums;
        Shape per_channel(build_.rank(sums), 1);
        per_channel[1] = build_.shape(sums)[1];
        return build_.add(sums, build_.reshape(node.inputs[2], per_channel));
    }

    Graph& graph_;
    ProductBuilder build_;
    Tuning tuning_;
    std::vector<bool> is_weight_;
    /// Several products often share their left operand.
    std::map<ValueId, ValueId> paired_rows_;
    std::map<ValueId, Quantized> quantized_rows_;
};

}  // namespace

bool is_tiled_convolution(const Graph& graph, const Node& node, const Tuning& tuning) {
    const TensorType& filter = graph.type(node.inputs[1]);
    return tuning.tiles() && (has_tiles(filter.element) || is_half(filter.element)) &&
           !provably_less(floor_div(filter.shape[0], node.integer("groups")), 2);
}

void lower_contractions(Graph& graph, const Tuning& tuning) {
    Lowering(graph, tuning).run();
}

}  // namespace backplane::codegen::cpu
