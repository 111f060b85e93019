#include "explain_copies.hpp"

#include <set>

#include <fmt/format.h>

#include "terminal.hpp"

namespace backplane::cli {
namespace {

std::string size_text(const CopyReport& copy) {
    return copy.bytes ? bytes_text(*copy.bytes) : copy.bytes_formula + " bytes";
}

bool has_several_graphs(const Explanation& explanation) {
    const auto is_later = [](const auto& part) { return part.graph > 0; };
    return std::ranges::any_of(explanation.stages, is_later) ||
           std::ranges::any_of(explanation.copies, is_later);
}

/// The first column is the graph's number, which says nothing if there is only one.
void print_parts(std::vector<Row> rows, const Explanation& explanation) {
    if (!has_several_graphs(explanation)) {
        for (Row& row : rows) row.erase(row.begin());
    }
    print_line();
    print_table(rows);
}

void print_total(const Explanation& explanation) {
    std::uint64_t bytes = 0;
    for (const CopyReport& copy : explanation.copies) {
        if (!copy.bytes) return print_line("Give --dim or --run for the total.");
        bytes += *copy.bytes;
    }
    print_line(fmt::format("{} {} copied.",
                           has_several_graphs(explanation) ? "If each graph runs once," : "In each run",
                           bytes_text(bytes) + " are"));
}

/// Graphviz reads backslashes and HTML's entities in a label.
std::string label_of(const std::vector<std::string>& lines) {
    std::string label;
    for (const std::string& line : lines) {
        if (&line != &lines.front()) label += "\\n";
        for (const char character : printable(line)) {
            if (character == '"' || character == '\\') label += '\\';
            label += character;
            if (character == '&') label += "amp;";
        }
    }
    return '"' + label + '"';
}

std::string vertex_of(std::optional<std::uint64_t> stage, std::string_view otherwise, std::uint64_t graph) {
    return stage ? concatenate("stage", *stage) : concatenate(otherwise, graph);
}

/// From the two ends to the lines of the label.
using Edges = std::map<std::pair<std::string, std::string>, std::vector<std::string>>;

Edges edges_of(const Explanation& explanation, std::set<std::pair<std::string, std::uint64_t>>& ports) {
    Edges edges;
    const auto edge = [&](std::optional<std::uint64_t> from, std::optional<std::uint64_t> to,
                          std::uint64_t graph) -> std::vector<std::string>& {
        if (!from) ports.emplace("inputs", graph);
        if (!to) ports.emplace("outputs", graph);
        return edges[{vertex_of(from, "inputs", graph), vertex_of(to, "outputs", graph)}];
    };
    for (std::uint64_t index = 0; index < explanation.stages.size(); ++index) {
        const StageReport& stage = explanation.stages[index];
        if (stage.reads_inputs) edge({}, index, stage.graph);
        for (const std::uint64_t source : stage.sources) edge(source, index, stage.graph);
        if (stage.gives_outputs) edge(index, {}, stage.graph);
    }
    for (const CopyReport& copy : explanation.copies) {
        edge(copy.from_stage, copy.to_stage, copy.graph)
            .push_back(fmt::format("{}: {} to {}, {}", copy.tensor, copy.from, copy.to, size_text(copy)));
    }
    return edges;
}

}  // namespace

void print_stages_and_copies(const Explanation& explanation) {
    const auto differ = [](const StageReport& one, const StageReport& next) {
        return one.device != next.device;
    };
    if (explanation.copies.empty() &&
        std::ranges::adjacent_find(explanation.stages, differ) == explanation.stages.end())
        return;
    std::vector<Row> stages = {{"GRAPH", "STAGE", "DEVICE", "NODES"}};
    for (const StageReport& stage : explanation.stages)
        stages.push_back(
            {concatenate(stage.graph), concatenate(stages.size() - 1), stage.device, abridged(stage.nodes)});
    print_parts(std::move(stages), explanation);
    if (explanation.copies.empty()) return;

    std::vector<Row> copies = {{"GRAPH", "COPY", "FROM", "TO", "SIZE", "FOR"}};
    for (const CopyReport& copy : explanation.copies) {
        copies.push_back({concatenate(copy.graph), copy.tensor, copy.from, copy.to, size_text(copy),
                          copy.to_stage ? concatenate("stage ", *copy.to_stage) : "an output"});
    }
    print_parts(std::move(copies), explanation);
    print_total(explanation);
}

void print_dot(const Explanation& explanation) {
    constexpr std::size_t colours = 8;
    std::string text = "digraph model {\n  node [shape=box, style=filled, colorscheme=pastel28];\n";
    std::map<std::string, std::size_t> devices;
    for (std::size_t index = 0; index < explanation.stages.size(); ++index) {
        const StageReport& stage = explanation.stages[index];
        const std::size_t device = devices.try_emplace(stage.device, devices.size()).first->second;
        text +=
            fmt::format("  stage{} [label={}, fillcolor={}];\n", index,
                        label_of({concatenate("stage ", index, " on ", stage.device), abridged(stage.nodes)}),
                        (device % colours) + 1);
    }
    std::set<std::pair<std::string, std::uint64_t>> ports;
    const Edges edges = edges_of(explanation, ports);
    for (const auto& [kind, graph] : ports) {
        const std::string label =
            has_several_graphs(explanation) ? concatenate(kind, " of graph ", graph) : kind;
        text +=
            fmt::format("  {}{} [label={}, shape=ellipse, style=solid];\n", kind, graph, label_of({label}));
    }
    for (const auto& [ends, copies] : edges) {
        text += fmt::format("  {} -> {}{};\n", ends.first, ends.second,
                            copies.empty() ? "" : " [label=" + label_of(copies) + ", style=bold]");
    }
    print_text(text + "}\n");
}

}  // namespace backplane::cli
