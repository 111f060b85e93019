#include "codegen/cpu/program.hpp"

#include <unordered_map>

#include "codegen/cpu/pipelines.hpp"
#include "codegen/cpu/schedule.hpp"
#include "codegen/cpu/tiling.hpp"
#include "codegen/halves.hpp"
#include "codegen/llvm_printer.hpp"
#include "codegen/ranking.hpp"
#include "codegen/segment_lowering.hpp"
#include "codegen/segments.hpp"
#include "codegen/users_names.hpp"
#include "codegen/whole_reductions.hpp"
#include "codegen/wide_concats.hpp"

namespace backplane::codegen::cpu {
namespace {

/// With narrower rows, one thread applies the updates in about the time that sorting them takes.
constexpr std::int64_t least_features_to_sort = 4;
/// Beyond this many, functions load their single numbers, so that steps which differ only in those share one.
constexpr std::size_t most_functions_with_numbers = 1024;

Workload schedule(const Workbench& bench) {
    switch (bench.group.kind) {
        case Group::Kind::contraction: return schedule_contraction(bench);
        case Group::Kind::transform: return schedule_transform(bench);
        case Group::Kind::scatter: return schedule_scatter(bench);
        case Group::Kind::grouping: return schedule_grouping(bench);
        case Group::Kind::scan: return schedule_scan(bench);
        case Group::Kind::ranking: return schedule_ranking(bench);
        default: return schedule_loops(bench);
    }
}

/// `bench` is for the pipeline's last group.
Workload schedule(const Pipeline& pipeline, const Workbench& bench) {
    if (pipeline.groups.size() == 1) return schedule(bench);
    Workload whole{0, 0, concatenate("strips of ", pipeline.strip_rows, " rows")};
    const Shape grid{pipeline.batches, ceil_div(pipeline.rows, pipeline.strip_rows)};
    whole.tasks = bench.for_each_task(grid, [&](const Coordinates& task) {
        const Dim first = task[1] * pipeline.strip_rows;
        const Dim end =
            bench.cursor.hold("end_row", pipeline.rows + 1, min(first + pipeline.strip_rows, pipeline.rows));
        const Strip strip{task[0], pipeline.rows, first, end, pipeline.strip_rows, pipeline.divides_batches};
        for (std::size_t i = 0; i < pipeline.row_sizes.size(); ++i) {
            const Dim& size = pipeline.row_sizes[i];
            bench.elements.keep_window(pipeline.groups[i]->root, ((task[0] * pipeline.rows) + first) * size,
                                       min(pipeline.strip_rows, pipeline.rows) * size);
        }
        for (const Group* group : pipeline.groups) {
            const Workload part =
                schedule({bench.map, bench.plan, *group, bench.tuning, bench.layouts, bench.code,
                          bench.cursor, bench.elements, bench.first_task, bench.end_task, strip});
            whole.cost = whole.cost + part.cost;
            whole.description += concatenate("; ", part.description);
        }
    });
    return whole;
}

Saving saving_of(const Graph& graph, const Pipeline& pipeline, const FusionPlan& fused,
                 const FusionPlan& unfused) {
    Saving saving = codegen::saving_of(graph, *pipeline.groups.back(), fused, unfused);
    for (const Group* group : std::span(pipeline.groups).first(pipeline.groups.size() - 1)) {
        saving.rule = "strips of rows";
        saving.bytes = saving.bytes + codegen::saving_of(graph, *group, fused, unfused).bytes +
                       (graph.type(group->root).byte_size() * 2);
    }
    return saving;
}

/// By value: whether some step that writes it needs an input, or is `is_late`, or reads such a value.
std::vector<bool> find_late_results(const Program& program, const AccessMap& map,
                                    const std::function<bool(const Step&)>& is_late) {
    std::vector<bool> late(program.graph.values.size(), false);
    for (const ValueId output : program.graph.outputs) late[output] = true;
    for (const Step& step : program.steps) {
        const auto comes_late = [&](const Operand& operand) {
            return operand.kind == Operand::Kind::tensor &&
                   (late[operand.value] || map.producer(operand.value) == nullptr);
        };
        if (is_late(step) || std::ranges::any_of(step.operands, comes_late)) late[step.result] = true;
    }
    return late;
}

/// It goes by result, because a scatter's two steps must run at the same time.
void assign_phases(Program& program, const AccessMap& map) {
    const std::vector<bool> after_setup = find_late_results(program, map, [&](const Step& step) {
        return !step.symbols.empty() || std::ranges::any_of(step.operands, [&](const Operand& operand) {
            if (operand.kind == Operand::Kind::tensor) return !program.graph.type(operand.value).is_static();
            return operand.kind != Operand::Kind::reordered_constant;
        });
    });
    const std::vector<bool> in_runs = find_late_results(program, map, [](const Step&) { return false; });
    // Every caller keeps such results for itself, which only sorting a fixed graph's edges is worth.
    const bool sorts_early = std::ranges::any_of(program.steps, [&](const Step& step) {
        return !in_runs[step.result] && Grouping::is(*map.producer(step.result));
    });
    for (Step& step : program.steps) {
        if (sorts_early && !in_runs[step.result]) step.phase = Phase::sizing;
        if (!after_setup[step.result]) step.phase = Phase::setup;
    }
}

}  // namespace

Program generate_program(Graph subgraph, const Tuning& tuning, bool aggressive,
                         const Cancellation& cancellation) {
    Program program{std::move(subgraph), {}, {}, {}};
    const auto [symbols, users_names] = rename_symbols(program.graph);
    program.symbols = symbols;
    widen_half_arithmetic(program.graph);
    lower_sorts(program.graph);
    if (tuning.fuses()) {
        lower_scatters_to_segments(program.graph, least_features_to_sort);
        split_whole_reductions(program.graph);
    }
    split_wide_concats(program.graph);
    program.relied_on = lower_contractions(program.graph, tuning);
    cancellation.throw_if_requested();
    const AccessMap map(program.graph);
    const FusionPlan plan = plan_fusion(map, tuning.fuses());
    const FusionPlan unfused = plan_fusion(map, false);

    Layouts layouts;
    for (const Value& value : program.graph.values) layouts.push_back(row_major(value.type.rank()));
    std::unordered_map<std::string, std::size_t> function_numbers;
    for (const Pipeline& pipeline : plan_pipelines(map, plan, tuning, layouts)) {
        cancellation.throw_if_requested();
        const Group& group = *pipeline.groups.back();
        const bool is_empty = group.kind == Group::Kind::scatter
                                  ? product(group.frame) == 0
                                  : program.graph.type(group.root).element_count() == 0;
        if (is_empty) continue;
        ir::Builder code(tuning.machine.abilities);
        Cursor cursor(code);
        ElementEmitter elements(map, plan, layouts, code, cursor);
        if (function_numbers.size() >= most_functions_with_numbers) elements.load_single_numbers();
        Workload workload = schedule(pipeline, {map, plan, group, tuning, layouts, code, cursor, elements,
                                                code.scalar("first_task"), code.scalar("end_task")});

        const auto function =
            function_numbers
                .try_emplace(print_llvm(std::move(code).finish(), aggressive), function_numbers.size())
                .first;
        Step& step = program.steps.emplace_back(Step{function->second,
                                                     elements.operands(),
                                                     {},
                                                     group.root,
                                                     workload.tasks,
                                                     workload.cost,
                                                     Phase::run,
                                                     std::move(workload.description),
                                                     origins_of(map, pipeline.groups),
                                                     {}});
        for (const Dim& symbol : cursor.arguments()) step.symbols.push_back(*symbol.as_symbol());
        for (const Node* check : elements.checks()) step.checks.push_back(check->origins);
        step.work = work_of(map, plan, pipeline.groups);
        step.saving = saving_of(program.graph, pipeline, plan, unfused);
        step.saving.bytes = substitute(step.saving.bytes, users_names);
    }
    program.functions.resize(function_numbers.size());
    while (!function_numbers.empty()) {
        auto function = function_numbers.extract(function_numbers.begin());
        program.functions[function.mapped()] = std::move(function.key());
    }
    assign_phases(program, map);
    return program;
}

}  // namespace backplane::codegen::cpu
