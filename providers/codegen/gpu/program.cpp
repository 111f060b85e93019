#include "codegen/gpu/program.hpp"

#include <unordered_map>

#include "codegen/gpu/cleanup.hpp"
#include "codegen/gpu/library_products.hpp"
#include "codegen/gpu/lowering.hpp"
#include "codegen/gpu/workbench.hpp"
#include "codegen/halves.hpp"
#include "codegen/ranking.hpp"
#include "codegen/saved_program.hpp"
#include "codegen/segment_lowering.hpp"
#include "codegen/users_names.hpp"
#include "codegen/wide_concats.hpp"

namespace backplane::codegen::gpu {
namespace {

/// Those of stored tensors, and of reshaped ones, whose positions are worked out even if they are never
/// stored.
std::vector<Dim> find_counts(const Graph& graph, const FusionPlan& plan) {
    std::set<Dim, StructuralLess> counts;
    for (const ValueId input : graph.inputs) counts.insert(graph.type(input).element_count());
    for (const Node& node : graph.nodes) {
        if (plan.stored[node.output()] || node.op == Op::reshape)
            counts.insert(graph.type(node.output()).element_count());
    }
    for (const Group& group : plan.groups) {
        const bool sorts = group.kind == Group::Kind::ranking || group.kind == Group::Kind::grouping;
        counts.insert(sorts ? product(group.frame) * 2
                            : product(permute(group.frame, {group.row_axes.begin(), group.row_axes.end()})));
    }
    return {counts.begin(), counts.end()};
}

std::vector<IndexedAxis> find_indexed_axes(const AccessMap& map) {
    std::vector<IndexedAxis> axes;
    for (const Node& node : map.graph().nodes) {
        const Node* data = node.op == Op::gather ? map.producer(node.inputs[0]) : nullptr;
        if (data != nullptr && data->op == Op::iota && data->dims("shape").size() == 1 &&
            node.integer("in_range") == 0)
            axes.push_back(
                {data->dims("shape").front(), map.graph().type(node.output()).element_count(), node.origins});
    }
    return axes;
}

std::vector<Schedule> schedules_for(Graph& graph, const Group& group, const Tuning& tuning) {
    if (graph.type(group.root).element_count() == 0) return {};
    switch (group.kind) {
        case Group::Kind::contraction: return product_schedules(graph, group, tuning);
        case Group::Kind::attention: return attention_schedules(group);
        case Group::Kind::scan: return {schedule_scan};
        case Group::Kind::ranking:
        case Group::Kind::grouping: return sort_schedules(graph, group, tuning);
        default: return {schedule_loops};
    }
}

Step step_of(const Workbench& bench, Dispatch dispatch, const ir::Function& function) {
    const Group* group = &bench.group;
    Step step{.operands = bench.elements.operands(),
              .arguments = bench.cursor.arguments(),
              .workgroups = dispatch.workgroups,
              .merges_up_to = dispatch.merges_up_to,
              .description = std::move(dispatch.description),
              .origins = origins_of(bench.map, {&group, 1})};
    const std::vector<bool> is_written = find_written_buffers(function);
    for (std::size_t i = 0; i < is_written.size(); ++i) {
        if (is_written[i] && step.operands[i].kind == Operand::Kind::tensor)
            step.written.push_back(step.operands[i].value);
    }
    for (const Node* check : bench.elements.checks()) step.checks.push_back(check->origins);
    return step;
}

/// The first phase that has all that the step itself needs, apart from other steps' results.
Phase earliest_phase(const Graph& graph, const Step& step) {
    const bool is_static =
        step.arguments.empty() && step.workgroups.is_constant() &&
        std::ranges::all_of(step.operands, [&](const Operand& operand) {
            return operand.kind == Operand::Kind::tensor && graph.type(operand.value).is_static();
        });
    return is_static ? Phase::setup : Phase::sizing;
}

/// Moves steps to later phases until none comes before a value that it uses. All writers of a value share
/// one.
void propagate_phases(Program& program) {
    std::vector<Phase> phases(program.graph.values.size(), Phase::setup);
    for (const ValueId value : program.graph.inputs) phases[value] = Phase::run;
    for (const ValueId value : program.graph.outputs) phases[value] = Phase::run;
    for (bool changed = true; std::exchange(changed, false);) {
        for (Step& step : program.steps) {
            for (const Operand& operand : step.operands) {
                if (operand.kind == Operand::Kind::tensor)
                    step.phase = std::max(step.phase, phases[operand.value]);
            }
            for (const ValueId value : step.written)
                changed = std::exchange(phases[value], step.phase) != step.phase || changed;
        }
    }
}

void assign_phases(Program& program, const FusionPlan& plan) {
    for (Step& step : program.steps) step.phase = earliest_phase(program.graph, step);
    propagate_phases(program);
    std::set<ValueId> for_sizes;
    for (const Step& step : program.steps) {
        if (step.phase == Phase::sizing) for_sizes.insert(step.written.begin(), step.written.end());
    }
    // Every caller keeps such results for itself, which only sorting a fixed graph's edges is worth.
    const bool sorts_early = std::ranges::any_of(plan.groups, [&](const Group& group) {
        return group.kind == Group::Kind::grouping && for_sizes.contains(group.root);
    });
    for (Step& step : program.steps) {
        if (!sorts_early && step.phase == Phase::sizing) step.phase = Phase::run;
    }
}

}  // namespace

Program generate_program(Graph subgraph, Tuning tuning, const Printer& print) {
    Program program{.graph = std::move(subgraph)};
    Graph& graph = program.graph;
    const RenamedSymbols symbols = rename_symbols(graph);
    program.symbols = symbols.names;
    widen_half_arithmetic(graph);
    lower_sorts(graph);
    lower_all_scatters(graph);
    split_long_rows(graph);
    split_wide_concats(graph);
    lower_products(graph, tuning);
    const AccessMap map(graph);
    const FusionPlan plan = plan_fusion(map, tuning.fuses());
    const FusionPlan unfused = plan_fusion(map, false);

    program.indexed_axes = find_indexed_axes(map);
    const std::vector<Dim> counts = find_counts(graph, plan);
    if (tuning.target.has_int64 && std::ranges::any_of(counts, [](const Dim& count) {
            return provably_less(largest_narrow_count, count);
        }))
        tuning.index = DataType::i64;
    if (tuning.index == DataType::i32) program.narrow_counts = counts;

    Layouts layouts;
    for (const Value& value : graph.values) layouts.push_back(row_major(value.type.rank()));
    std::unordered_map<std::string, std::size_t> shader_numbers;
    const auto add_shader = [&](const Group& group, const Schedule& schedule, const Dim& holds) -> Step& {
        Workbench bench(map, plan, group, tuning, layouts);
        Dispatch dispatch = schedule(bench);
        dispatch.workgroups = dispatch.workgroups * holds;
        const ir::Function function = clean_up(std::move(bench.code).finish());
        Step& step = program.steps.emplace_back(step_of(bench, std::move(dispatch), function));
        const auto [shader, is_new] =
            shader_numbers.emplace(print(function, bench.threads), program.shaders.size());
        if (is_new) program.shaders.push_back({shader->first, bench.threads, uses_subgroups(function)});
        step.shader = shader->second;
        return step;
    };
    LibraryProducts library(graph, map, plan, tuning);
    for (const Group& group : plan.groups) {
        const Group* only = &group;
        std::optional<LibraryOffer> offer = library.offer(group);
        for (const Schedule& schedule : schedules_for(graph, group, tuning)) {
            Step& step = add_shader(group, schedule, offer ? 1 - offer->holds : 1);
            if (offer) step.description += ", without the library";
            if (std::ranges::count(step.written, group.root) == 0) continue;
            step.work = work_of(map, plan, {&only, 1});
            step.saving = saving_of(graph, group, plan, unfused);
            step.saving.bytes = substitute(step.saving.bytes, symbols.back);
        }
        if (!offer) continue;
        offer->call.origins = origins_of(map, {&only, 1});
        offer->call.work = work_of(map, plan, {&only, 1});
        if (offer->before) add_shader(group, offer->before, offer->holds);
        program.steps.push_back(std::move(offer->call));
        if (offer->after) add_shader(group, offer->after, offer->holds);
    }
    assign_phases(program, plan);
    keep_only_constants(graph, values_in_use(program.steps));
    return program;
}

}  // namespace backplane::codegen::gpu
