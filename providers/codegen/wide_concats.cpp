#include "codegen/wide_concats.hpp"

#include <backplane/graph/builder.hpp>

namespace backplane::codegen {

void split_wide_concats(Graph& graph) {
    constexpr std::size_t most_parts = 32;
    GraphBuilder build(graph);
    for (Node& node : std::exchange(graph.nodes, {})) {
        while (node.op == Op::concat && node.inputs.size() > most_parts) {
            build.set_origins(node.origins);
            const std::vector<ValueId> parts = std::exchange(node.inputs, {});
            for (std::span<const ValueId> rest = parts; !rest.empty();) {
                const auto piece = rest.first(std::min(most_parts, rest.size()));
                node.inputs.push_back(build.apply(Op::concat, {piece.begin(), piece.end()}, node.attributes));
                rest = rest.subspan(piece.size());
            }
        }
        graph.nodes.push_back(std::move(node));
    }
}

}  // namespace backplane::codegen
