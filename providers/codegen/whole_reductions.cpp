#include "codegen/whole_reductions.hpp"

#include <backplane/graph/builder.hpp>

#include "codegen/indexing.hpp"

namespace backplane::codegen {
namespace {

/// One thread is through a smaller tensor before another could help.
constexpr std::int64_t least_elements = 1 << 16;
/// In a shorter row, combining the lanes takes as long as reading it.
constexpr std::int64_t least_row = 64;
constexpr std::int64_t longest_row = 4096;

/// The tensor as [rows, length of a row], if it has rows of a good length.
std::optional<Shape> rows_of(const Shape& shape) {
    const Dim count = product(shape);
    if (count.is_constant() && count.offset() < least_elements) return std::nullopt;
    for (std::size_t axis = shape.size(); axis-- > 1;) {
        const Dim rows = product(std::span(shape).first(axis));
        const Dim length = product(std::span(shape).subspan(axis));
        if (rows != 1 && typical_value(length) >= least_row) return Shape{rows, length};
    }
    for (std::int64_t length = longest_row; count.is_constant() && length >= least_row; --length) {
        if (count.offset() % length == 0) return Shape{count.offset() / length, length};
    }
    return std::nullopt;
}

}  // namespace

void split_whole_reductions(Graph& graph) {
    GraphBuilder build(graph);
    for (Node& node : std::exchange(graph.nodes, {})) {
        const bool is_whole = node.op == Op::reduce && graph.type(node.output()).element_count() == 1;
        const std::optional<Shape> rows = is_whole ? rows_of(graph.shape(node.inputs[0])) : std::nullopt;
        if (!rows) {
            graph.nodes.push_back(std::move(node));
            continue;
        }
        build.set_origins(node.origins);
        const Combiner combiner = combiner_of(node.attributes);
        const ValueId by_row = build.reduce(build.reshape(node.inputs[0], *rows), {1}, combiner);
        build.apply(Op::reshape, {build.reduce(by_row, {0}, combiner)},
                    {{"shape", build.shape(node.output())}});
        graph.nodes.back().outputs = node.outputs;
    }
}

}  // namespace backplane::codegen
