#include "runtime/survey.hpp"

#include "import/messages.hpp"
#include "import/normalize.hpp"
#include "partition/partition.hpp"

namespace backplane::core {
namespace {

/// `held` has the most recently chosen one last.
template <typename Item>
std::vector<Item> those(std::vector<Item> held, Variants which) {
    if (which == Variants::latest && !held.empty()) held.erase(held.begin(), held.end() - 1);
    return held;
}

void add_kernels(const Program& program, Variants which, std::vector<KernelReport>& reports) {
    for (const Stage& stage : program.stages) {
        for (const auto& kernel : those(stage.kernels(), which)) {
            if (!kernel->is_the_hosts()) reports.push_back(kernel->report());
        }
    }
}

void add_program(const std::shared_ptr<const Program>& program, Variants which, Survey& found) {
    for (const auto& placement : program->placements) add_placement(found.placements, placement.second);
    add_rule_reports(found.rules, program->rules);
    add_kernels(*found.programs.emplace_back(program), which, found.kernels);
    for (const auto& region : program->regions)
        add_kernels(*found.programs.emplace_back(region), which, found.kernels);
}

void add_variant(const Variant& variant, Variants which, Survey& found) {
    for (const auto& program : those(variant.programs().compiled(), which))
        add_program(program, which, found);
    for (const HostStep& step : variant.piece().steps) {
        add_placement(found.placements, {step.origin.name, step.origin.op, std::string(host_id),
                                         std::string(driven_by_the_host)});
    }
}

}  // namespace

Survey survey(const Routine& routine, Variants which) {
    Survey found;
    for_each_routine(routine, [&](const Routine& current) {
        auto variants = those(current.variants(), which);
        for (const auto& variant : variants) add_variant(*variant, which, found);
        if (!variants.empty()) return variants;
        for (const SourceNode* outer : current.scope().nodes)
            for_each_within(*outer, [&](const SourceNode& node) { found.unreached.insert(origin_of(node)); });
        return variants;
    });
    return found;
}

}  // namespace backplane::core
