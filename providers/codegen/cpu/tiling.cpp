#include "codegen/cpu/tiling.hpp"

#include "codegen/cpu/direct_convolution.hpp"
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

    std::vector<WeightRange> run() && {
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
        return std::move(build_.relied_on);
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
        const ValueId pairs = folded_rows(left, 2);
        return build_.contract(pairs, fold_terms(build_, right, form.batch_axes, 2), form);
    }

    /// The sum of (x - a)(w - b) is that of x w, less b times that of x, less a times that of w - b.
    std::optional<ValueId> multiply_bytes(ValueId left, ValueId right, ProductForm form) {
        const std::size_t depth = build_.rank(left) - 1;
        const auto bytes =
            as_bytes(build_, tuning_.machine.byte_products, left, depth, right, form.batch_axes);
        if (!bytes) return std::nullopt;
        const Uncentered rows = byte_rows_.emplace(left, bytes->left).first->second;
        form.terms = 4;
        const ValueId quads = folded_rows(rows.bytes, 4);
        const ValueId columns = fold_terms(build_, bytes->right.bytes, form.batch_axes, 4);
        ValueId sums = suits_matrix_unit(left, form)
                           ? build_.contract_on_matrix_unit(quads, columns, DataType::i32)
                           : build_.contract(quads, columns, form);
        const auto correct = [&](const std::optional<ValueId>& zero_point, ValueId other, std::size_t axis) {
            if (!zero_point) return;
            const ValueId total =
                build_.reduce(sink_views(build_, other), {static_cast<std::int64_t>(axis)}, Combiner::add);
            sums = build_.sub(sums, build_.mul(*zero_point, total));
        };
        correct(bytes->right.zero_point, rows.bytes, depth);
        correct(rows.zero_point, right, form.batch_axes);
        return sums;
    }

    ValueId multiply_by_weights(ValueId left, ValueId weights) {
        const ProductForm form{.keeps_encoding = true};
        const Precision precision = tuning_.precision;
        if (precision == Precision::model || build_.element(left) != DataType::f32 ||
            is_encoded(build_, weights))
            return multiply(left, weights, form);
        const Dim depth = build_.shape(weights)[0];
        if (precision == Precision::bf16 && suits_matrix_unit(left, form) && floor_mod(depth, 2) == 0) {
            const ValueId pairs = folded_rows(left, 2);
            return build_.contract_on_matrix_unit(pairs, fold_halves(build_, weights, 0), DataType::f32);
        }
        if (precision == Precision::bf16 || precision == Precision::fp16) {
            const ValueId halves =
                build_.cast(weights, precision == Precision::bf16 ? DataType::bf16 : DataType::f16);
            return multiply(left, build_.cast(halves, DataType::f32), form);
        }
        if (precision != Precision::int8 || !can_sum_steps(depth)) return multiply(left, weights, form);
        const Quantized rows = quantized(left, {std::ssize(build_.shape(left)) - 1});
        const Quantized columns = quantize(build_, weights, {0});
        const ValueId sums = build_.cast(multiply(rows.steps, columns.steps, form), DataType::f32);
        return build_.mul(build_.mul(sums, columns.scale), rows.scale);
    }

    ValueId lower_convolution(const Node& node) {
        const ValueId sums = convolve(node, node.inputs[0], node.inputs[1]);
        return node.inputs.size() < 3 ? sums : build_.add(sums, per_channel(build_, node, node.inputs[2]));
    }

    ValueId convolve(const Node& node, ValueId image, ValueId filter) {
        if (!is_weight_[filter] || build_.element(filter) != DataType::f32)
            return convolve_directly(build_, node, image, filter);
        if (convolves_in_int8(node, build_.shape(filter))) {
            const Quantized pixels = quantized(image, inner_axes(build_.rank(image)));
            const Quantized taps = quantize(build_, filter, inner_axes(build_.rank(filter)));
            const ValueId sums =
                build_.cast(convolve_directly(build_, node, pixels.steps, taps.steps), DataType::f32);
            return build_.mul(build_.mul(sums, per_channel(build_, node, taps.scale)), pixels.scale);
        }
        const WinogradForm* form = tuning_.winograd ? choose_winograd(graph_, node) : nullptr;
        return form != nullptr ? convolve_by_winograd(build_, node, *form)
                               : convolve_directly(build_, node, image, filter);
    }

    /// Only an instruction for whole bytes outruns f32 by enough to pay for quantising the image.
    [[nodiscard]] bool convolves_in_int8(const Node& node, const Shape& filter) const {
        const std::optional<ir::ByteSigns> signs = tuning_.machine.byte_products;
        return tuning_.precision == Precision::int8 && signs && signs != ir::ByteSigns::unsigned_by_small &&
               node.integer("groups") == 1 && floor_mod(filter[1], 4) == 0 &&
               product(filter).offset() >= least_encoded_weights &&
               can_sum_steps(product(std::span(filter).subspan(1)));
    }

    Quantized quantized(ValueId x, const Integers& axes) {
        const std::pair key{x, axes};
        if (!quantized_.contains(key)) quantized_.emplace(key, quantize(build_, x, axes));
        return quantized_.at(key);
    }

    /// The left operand with `terms` of its last axis in each word. f32 becomes bf16.
    ValueId folded_rows(ValueId left, std::int64_t terms) {
        const std::size_t depth = build_.rank(left) - 1;
        const std::pair key{left, terms};
        if (!folded_rows_.contains(key))
            folded_rows_[key] = build_.element(left) == DataType::f32
                                    ? fold_halves(build_, left, depth)
                                    : fold_terms(build_, left, depth, terms);
        return folded_rows_.at(key);
    }

    /// With few rows, reading the weights is all that takes time.
    [[nodiscard]] bool suits_matrix_unit(ValueId left, const ProductForm& form) const {
        const Shape shape = build_.shape(left);
        return tuning_.machine.has_matrix_unit && form.keeps_encoding &&
               !provably_less(product(std::span(shape).first(shape.size() - 1)), least_rows_to_pack);
    }

    Graph& graph_;
    ProductBuilder build_;
    Tuning tuning_;
    std::vector<bool> is_weight_;
    /// Several products often share their left operand.
    std::map<std::pair<ValueId, std::int64_t>, ValueId> folded_rows_;
    std::map<ValueId, Uncentered> byte_rows_;
    std::map<std::pair<ValueId, Integers>, Quantized> quantized_;
};

}  // namespace

bool is_tiled_convolution(const Graph& graph, const Node& node, const Tuning& tuning) {
    const TensorType& filter = graph.type(node.inputs[1]);
    return tuning.tiles() && (has_tiles(filter.element) || is_half(filter.element)) &&
           !provably_less(floor_div(filter.shape[0], node.integer("groups")), 2);
}

std::vector<WeightRange> lower_contractions(Graph& graph, const Tuning& tuning) {
    return Lowering(graph, tuning).run();
}

}  // namespace backplane::codegen::cpu
