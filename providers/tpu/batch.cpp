#include "tpu/batch.hpp"

#include <backplane/graph/dim_algebra.hpp>

namespace backplane::tpu {
namespace {

/// Throws unless it is a run of bytes for each of the batch, or else has no symbols.
bool has_rows(const Value& value, const std::string& batch) {
    const Shape& shape = value.type.shape;
    if (value.type.is_static()) return false;
    const Dim each = substitute(shape.front(), {{batch, 1}});
    if (shape.front() == each * Dim::symbol(batch) &&
        std::all_of(shape.begin() + 1, shape.end(), std::mem_fn(&Dim::is_constant)))
        return true;
    fail(ErrorCode::invalid_argument, "replicas cannot split '", value.name, "', which is ", value.type,
         ", along '", batch, "'. Name another dimension with the option batch, or use partitions");
}

/// The sizes that a node combines or moves elements along, or takes as numbers.
Shape sizes_crossed_by(const Graph& graph, const Node& node) {
    if (node.op == Op::dim) return node.dims("values");
    if (node.op == Op::dot) return {graph.shape(node.inputs[0]).back()};
    constexpr std::array along_an_axis{Op::scan, Op::sort, Op::softmax, Op::layer_norm};
    Integers axes = node.op == Op::reduce ? node.integers("axes") : Integers();
    if (std::ranges::count(along_an_axis, node.op) != 0) axes = {node.integer("axis")};
    Shape sizes = node.op == Op::slice ? node.dims("starts") : Shape();
    for (const std::int64_t axis : axes)
        sizes.push_back(graph.shape(node.inputs[0])[static_cast<std::size_t>(axis)]);
    return sizes;
}

/// It cannot tell for indices, which are the caller's to answer for.
void expect_separate_rows(const Graph& graph, const std::string& batch) {
    for (const Node& node : graph.nodes) {
        for (const Graph& region : node.regions) expect_separate_rows(region, batch);
        if (std::ranges::all_of(sizes_crossed_by(graph, node), &Dim::is_constant)) continue;
        fail(ErrorCode::invalid_argument, "replicas cannot split '", batch, "', since ",
             node.origins.empty() ? "a node" : concatenate(node.origins.back()),
             " works across it. Use partitions");
    }
}

}  // namespace

std::optional<std::string> batch_symbol_of(const Graph& subgraph, const Options& options) {
    for (const ValueId input : options.splits_batch() ? subgraph.inputs : std::vector<ValueId>()) {
        const Shape& shape = subgraph.shape(input);
        const std::string* symbol = shape.empty() ? nullptr : shape.front().as_symbol();
        if (symbol != nullptr && (options.batch.empty() || options.batch == *symbol)) return *symbol;
    }
    return std::nullopt;
}

Batch::Batch(const Graph& subgraph, const Options& options)
    : graph(subgraph), splits(subgraph.inputs.size()) {
    const std::optional<std::string> batch = batch_symbol_of(subgraph, options);
    if (symbols_of(subgraph).size() > (batch ? 1 : 0))
        fail(ErrorCode::invalid_argument, "XLA takes only fixed shapes");
    if (!batch) return;
    per_core = std::max<std::int64_t>(options.batch_per_core, 1);
    for (std::size_t input = 0; input < splits.size(); ++input)
        splits[input] = has_rows(graph.values[graph.inputs[input]], *batch);
    for (const ValueId output : graph.outputs) {
        if (!has_rows(graph.values[output], *batch))
            fail(ErrorCode::invalid_argument, "replicas cannot join '", graph.values[output].name,
                 "', which lacks '", *batch, "'. Use partitions");
    }
    expect_separate_rows(graph, *batch);
    for_each_dim(graph, [&](Dim& dim) { dim = substitute(dim, {{*batch, per_core}}); });
    for (std::size_t i = 0; i < graph.requirements.size(); ++i) {
        if (graph.requirements[i].offset() < 0)
            fail(ErrorCode::invalid_argument, "batch_per_core is ", per_core, ", but ",
                 subgraph.requirements[i], " must not be negative");
    }
}

}  // namespace backplane::tpu
