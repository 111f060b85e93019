#include "passes/passes.hpp"

#include <ranges>

#include "passes/rebuild.hpp"
#include "passes/recognize.hpp"

namespace backplane::core {

Graph remove_dead_nodes(Graph graph) {
    std::vector<bool> needed(graph.values.size(), false);
    for (const ValueId output : graph.outputs) needed[output] = true;
    const auto is_dead = [&](const Node& node) {
        return std::ranges::none_of(node.outputs, [&](ValueId output) -> bool { return needed[output]; });
    };
    for (const Node& node : std::views::reverse(graph.nodes)) {
        if (is_dead(node)) continue;
        for (const ValueId input : node.inputs) needed[input] = true;
    }
    std::erase_if(graph.nodes, is_dead);

    std::vector<Value> values = std::exchange(graph.values, {});
    std::vector<ValueId> renamed(values.size());
    const auto define = [&](ValueId& value) {
        graph.values.push_back(std::move(values[value]));
        renamed[value] = static_cast<ValueId>(graph.values.size() - 1);
        value = renamed[value];
    };
    const auto rename = [&](ValueId& value) { value = renamed[value]; };
    std::ranges::for_each(graph.inputs, define);
    for (Node& node : graph.nodes) {
        std::ranges::for_each(node.inputs, rename);
        std::ranges::for_each(node.outputs, define);
    }
    std::ranges::for_each(graph.outputs, rename);
    return graph;
}

Graph substitute_symbols(const Graph& graph, const Substitution& replacements) {
    for (const Dim& requirement : graph.requirements) {
        const Dim value = substitute(requirement, replacements);
        if (provably_less(value, 0)) {
            fail(ErrorCode::invalid_argument, "the shapes do not fit together: ", requirement,
                 " must not be negative, but is ", value);
        }
    }
    Graph substituted = graph;
    for_each_dim(substituted, [&](Dim& dim) { dim = substitute(dim, replacements); });
    return rebuild(substituted, Outputs::stay_computed);
}

Graph optimize(Graph graph, int level, std::uint64_t* passes_run) {
    const auto advance = [&](Graph next) {
        graph = std::move(next);
        if (passes_run != nullptr) ++*passes_run;
    };
    if (level >= 1) advance(remove_dead_nodes(std::exchange(graph, {})));
    if (level >= 1) advance(rebuild(graph, Outputs::may_fold));
    if (level >= 2) advance(recognize_composites(graph));
    return graph;
}

}  // namespace backplane::core
