#include <limits>

#include "import/lowering/segments.hpp"
#include "import/operators/operators.hpp"

// Layers of graph neural networks, with PyTorch Geometric's results. They are gathers and scatters, from
// which a code generator makes segment kernels.

namespace backplane::core::lowering {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// What PyTorch Geometric adds to the denominator of a softmax.
constexpr double softmax_epsilon = 1e-16;

std::string_view reduction_of(NodeContext& node) {
    return node.choice("reduction", {"sum", "mean", "min", "max"});
}

/// Input 0, in the type that it is computed in.
Tensor features_of(NodeContext& node) {
    const Tensor x = node.input(0);
    expect(x.rank() >= 1 && is_floating(x.element()), "the features are ", x.type(), ", not rows of floats");
    return widened(x);
}

Tensors as_given(NodeContext& node, Tensor result) {
    return {cast(result, node.input(0).element())};
}

std::optional<Tensor> parameter(NodeContext& node, std::size_t index, std::string_view name,
                                const Shape& shape) {
    const std::optional<Tensor> given = node.optional_input(index);
    if (!given) return std::nullopt;
    const DataType wanted = node.input(0).element();
    expect(given->element() == wanted, "the type of ", name, " is ", given->element(), ", but must be ",
           wanted);
    return widened(with_shape(node, *given, name, shape));
}

struct Edges {
    Tensor sources;
    Segments targets;

    [[nodiscard]] Dim count() const { return sources.dim(0); }
    [[nodiscard]] Tensor is_loop() const {
        // The two ends may count from different sides.
        const auto position = [&](Tensor end) {
            return select(end < 0, end + scalar_like(end, targets.count), end);
        };
        return equal(position(sources), position(targets.of_row));
    }
};

Edges edges_of(NodeContext& node, const Dim& nodes) {
    const Tensor pairs = node.indices(1, "the edges");
    expect(pairs.rank() == 2, "the edges are ", pairs.type(), ", but must have shape [2, edges]");
    node.require_equal(pairs.dim(0), 2, "the first dimension of the edges");
    const auto end = [&](std::int64_t row) { return reshape(slice_axis(pairs, 0, row, 1), {pairs.dim(1)}); };
    return {end(0), {end(1), nodes}};
}

/// Input 1 has each row's segment, and input 2 their number.
Segments segments_of(NodeContext& node, Tensor x) {
    const Tensor of_row = with_shape(node, node.indices(1, "the segments"), "the segments", {x.dim(0)});
    const Dim count = dim_in(node.indices(2, "the number of segments"));
    expect(!provably_less(count, 0), "the number of segments is ", count);
    return {of_row, count};
}

/// Input 0 times input 2.
Tensor transformed(NodeContext& node) {
    const Tensor x = features_of(node);
    const Tensor weights = widened(node.input(2));
    expect(x.rank() == 2 && weights.rank() == 2, "the features ", x.type(), " and the weights ",
           weights.type(), " must be matrices");
    return matrix_product(x, weights);
}

Tensors with_bias(NodeContext& node, std::size_t index, Tensor y) {
    const std::optional<Tensor> bias = parameter(node, index, "the bias", {y.dim(1)});
    return as_given(node, bias ? y + *bias : y);
}

Tensors message_passing(NodeContext& node) {
    const Tensor x = features_of(node);
    const Edges edges = edges_of(node, x.dim(0));
    Tensor messages = rows(x, edges.sources);
    if (const auto weights = parameter(node, 2, "the edges' weights", {edges.count()}))
        messages = per_row_of(x, *weights) * messages;
    return as_given(node, edges.targets.aggregate(messages, reduction_of(node)));
}

/// The weight of each node's last loop, or 1 if it has none.
Tensor loop_weights(const Edges& edges, Tensor weights) {
    const Tensor last =
        edges.targets.combine(-1, select(edges.is_loop(), positions(weights, 0), -1), Combiner::max);
    return rows(pad(weights, 1, {1}, {0}), last + 1);
}

Tensors graph_convolution(NodeContext& node) {
    const Tensor h = transformed(node);
    const Edges edges = edges_of(node, h.dim(0));
    const std::optional<Tensor> given = parameter(node, 4, "the edges' weights", {edges.count()});
    Tensor weights = given.value_or(broadcast(scalar_like(h, 1.0), {edges.count()}));
    // Loops are set aside rather than removed, so that no size depends on the data.
    const bool has_loops = node.flag("self_loops", true);
    Tensor own = broadcast(scalar_like(h, has_loops ? 1.0 : 0.0), {h.dim(0)});
    if (has_loops && given) own = loop_weights(edges, weights);
    if (has_loops) weights = select(edges.is_loop(), 0, weights);

    const Tensor degrees = edges.targets.combine(own, weights, Combiner::add);
    const Tensor scales = select(equal(degrees, 0), 0, 1 / sqrt(degrees));
    const Tensor factors = rows(scales, edges.sources) * weights * rows(scales, edges.targets.of_row);
    const Operand initial = has_loops ? Operand(per_row_of(h, scales * own * scales) * h) : 0;
    return with_bias(
        node, 3,
        edges.targets.combine(initial, per_row_of(h, factors) * rows(h, edges.sources), Combiner::add));
}

Tensors graph_attention(NodeContext& node) {
    const Tensor flat = transformed(node);
    const Tensor of_source = widened(node.input(3));
    expect(of_source.rank() == 2, "the sources' attention is ", of_source.type(),
           ", but must have shape [heads, features]");
    const Tensor of_target =
        widened(with_shape(node, node.input(4), "the targets' attention", of_source.shape()));
    node.require_equal(flat.dim(1), product(of_source.shape()), "the number of the weights' columns");
    const Tensor h = reshape(flat, joined({{flat.dim(0)}, of_source.shape()}));
    const Edges edges = edges_of(node, h.dim(0));
    const Segments& targets = edges.targets;

    const Tensor sending = squeeze(sum(h * of_source, {2}), {2});
    const Tensor receiving = squeeze(sum(h * of_target, {2}), {2});
    const double slope = node.real("negative_slope", 0.2);
    const auto leaky = [&](Tensor x) { return select(x < 0, x * slope, x); };
    Tensor scores = leaky(rows(sending, edges.sources) + rows(receiving, targets.of_row));
    const bool has_loops = node.flag("self_loops", true);
    if (has_loops) scores = select(per_row_of(scores, edges.is_loop()), -infinity, scores);

    const Tensor own_score = leaky(sending + receiving);
    const Tensor highest = targets.combine(has_loops ? Operand(own_score) : -infinity, scores, Combiner::max);
    const Tensor shares = exp(scores - rows(highest, targets.of_row));
    const Tensor own_share = exp(own_score - highest);
    const Tensor totals = targets.combine(has_loops ? Operand(own_share) : 0, shares, Combiner::add);
    const Tensor sums = targets.combine(has_loops ? Operand(per_row_of(h, own_share) * h) : 0,
                                        per_row_of(h, shares) * rows(h, edges.sources), Combiner::add);
    const Tensor heads = sums * per_row_of(h, 1 / (totals + softmax_epsilon));
    return with_bias(
        node, 5, node.flag("concat", true) ? reshape(heads, flat.shape()) : squeeze(mean(heads, {1}), {1}));
}

Tensors graph_pool(NodeContext& node) {
    const Tensor x = features_of(node);
    return as_given(node, segments_of(node, x).aggregate(x, reduction_of(node)));
}

Tensors graph_softmax(NodeContext& node) {
    const Tensor x = features_of(node);
    const Segments segments = segments_of(node, x);
    const Tensor shares = exp(x - rows(segments.combine(-infinity, x, Combiner::max), segments.of_row));
    return as_given(
        node, shares / rows(segments.combine(0, shares, Combiner::add) + softmax_epsilon, segments.of_row));
}

Tensors graph_normalization(NodeContext& node) {
    const Tensor x = features_of(node);
    const Segments graphs = segments_of(node, x);
    Tensor shift = graphs.aggregate(x, "mean");
    if (const auto share = parameter(node, 5, "the mean's scale", x.dims(1))) shift = shift * *share;
    const Tensor centred = x - rows(shift, graphs.of_row);
    const Tensor deviation = sqrt(graphs.aggregate(centred * centred, "mean") + node.real("epsilon", 1e-5));
    Tensor y = centred / rows(deviation, graphs.of_row);
    if (const auto scale = parameter(node, 3, "the scale", x.dims(1))) y = y * *scale;
    if (const auto bias = parameter(node, 4, "the bias", x.dims(1))) y = y + *bias;
    return as_given(node, y);
}

void expect_rising(NodeContext& node, Tensor offsets, Tensor words) {
    const Tensor before = slice_axis(pad(offsets, 0, {1}, {0}), 0, 0, offsets.dim(0));
    const Tensor faults = select((offsets < before) | (offsets > scalar_like(offsets, words.dim(0))),
                                 scalar_like(offsets, 1.0), 0);
    expect(integer_in(node.keep({sum(faults, {0})}).front()) == 0,
           "each offset must lie between the one before it, or 0, and the number of indices");
}

Tensors embedding_bag(NodeContext& node) {
    const Tensor table = node.input(0);
    const Tensor words = node.indices(1);
    const Tensor offsets = node.indices(2, "the offsets");
    expect(table.rank() >= 1 && is_floating(table.element()), "the table is ", table.type(),
           ", not rows of floats");
    expect(words.rank() == 1 && offsets.rank() == 1, "the indices ", words.type(), " and the offsets ",
           offsets.type(), " must be lists");
    expect_rising(node, offsets, words);
    Tensor values = widened(rows(table, words));
    if (const auto weights = parameter(node, 3, "the weights", words.shape()))
        values = per_row_of(values, *weights) * values;
    // Each word counts the bags that have begun. Those before the first offset are in a bag that is dropped.
    const Tensor begun = marks_reached(offsets, words.dim(0));
    const Tensor bags = Segments{begun, offsets.dim(0) + 1}.aggregate(values, reduction_of(node));
    return as_given(node, slice_axis(bags, 0, 1, offsets.dim(0)));
}

}  // namespace

Family graph_operators() {
    return {
        {"EmbeddingBag", embedding_bag, 1, own_domain},
        {"GraphAttention", graph_attention, 1, own_domain},
        {"GraphConvolution", graph_convolution, 1, own_domain},
        {"GraphNormalization", graph_normalization, 1, own_domain},
        {"GraphPool", graph_pool, 1, own_domain},
        {"GraphSoftmax", graph_softmax, 1, own_domain},
        {"MessagePassing", message_passing, 1, own_domain},
    };
}

}  // namespace backplane::core::lowering
