#include "kernel_table.hpp"

#include <fmt/format.h>

#include "terminal.hpp"

namespace backplane::cli {
namespace {

std::string fusion_text(const KernelStep& step) {
    if (step.saved_bytes) return concatenate(step.rule, ", saves ", bytes_text(*step.saved_bytes));
    if (step.saved_bytes_formula.empty()) return step.rule;
    return concatenate(step.rule, ", saves ", step.saved_bytes_formula, " bytes");
}

}  // namespace

std::string resources_text(const Resources& resources) {
    std::vector<std::string> figures;
    for (const auto& [name, count] : resources) {
        std::string words = name;
        std::ranges::replace(words, '_', ' ');
        figures.push_back(concatenate(count, ' ', words));
    }
    return joined(figures);
}

void print_kernel(const KernelReport& kernel) {
    const KernelInfo& info = kernel.info;
    std::vector<std::string> facts = {kernel.device};
    if (info.optimization_level) facts.push_back(concatenate('O', *info.optimization_level));
    if (!info.steps.empty()) facts.push_back(counted(info.steps.size(), "step"));
    if (info.code_bytes) facts.push_back(bytes_text(*info.code_bytes) + " of code");
    if (info.compile_ms) facts.push_back("compiled in " + time_text(*info.compile_ms));
    print_line();
    print_line(fmt::format("Kernel {} ({})", info.name, joined(facts)));
    std::vector<Row> rows;
    rows.reserve(info.steps.size());
    const bool has_fusion =
        std::ranges::any_of(info.steps, [](const auto& step) { return !step.rule.empty(); });
    const bool has_resources =
        std::ranges::any_of(info.steps, [](const auto& step) { return !step.resources.empty(); });
    for (const KernelStep& step : info.steps) {
        Row& row = rows.emplace_back(Row{step.name, step.description});
        if (has_resources) row.push_back(step.resources.empty() ? "-" : resources_text(step.resources));
        if (has_fusion) row.push_back(step.rule.empty() ? "-" : fusion_text(step));
        row.push_back(abridged(step.nodes));
    }
    print_table(rows, "  ");
    if (!info.source.empty()) print_text("\n" + info.source);
}

}  // namespace backplane::cli
