#include "compiler/fusion.hpp"

#include "compiler/translation.hpp"

namespace npu {

using namespace backplane;

namespace {

struct Rule {
    std::string_view name;
    std::string_view pattern;  ///< An activation may follow it.
};

constexpr auto fusion_rules = std::to_array<Rule>({
    {"fused_convolution", "add?(convolution(sub?(x, x_zero), sub?(y, y_zero), bias?), residual)"},
    {"fused_matmul", "add?(add?(dot(sub?(x, x_zero), sub?(y, y_zero)), bias), residual)"},
    {"fused_pointwise", "add|sub|mul|div(x, y)"},
});

Match alone(const Node& node) {
    constexpr std::array variables{"x", "y", "bias"};
    Match match{{&node}, {}, node.output()};
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
        match.operands.emplace_back(variables.at(i), node.inputs[i]);
    return match;
}

}  // namespace

std::vector<Selection> select_instructions(const Graph& graph, bool fuse) {
    const auto has_zero_points_only_for_integers = [&](const Match& match) {
        return is_integer(graph.type(match.result).element) ||
               (!match.find("x_zero") && !match.find("y_zero"));
    };
    std::vector<Selection> selections;
    PatternMatcher matcher(graph);
    for (const Rule& rule : std::span(fusion_rules).first(fuse ? fusion_rules.size() : 0)) {
        const Pattern pattern(concatenate("relu|sigmoid|", swish_name, "?(", rule.pattern, ")"));
        for (Match& match : matcher.take(pattern, has_zero_points_only_for_integers))
            selections.push_back({std::move(match), std::string(rule.name)});
    }
    for (const Node& node : graph.nodes) {
        if (node.op != Op::constant && !is_view(node) && !matcher.is_taken(node))
            selections.push_back({alone(node), {}});
    }
    std::ranges::sort(selections, {},
                      [](const Selection& selection) { return selection.match.nodes.back(); });
    return selections;
}

}  // namespace npu
