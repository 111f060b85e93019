#include "codegen/gpu/launch_plan.hpp"

#include <cstring>

#include <backplane/sdk/arena.hpp>

namespace backplane::codegen::gpu {
namespace {

void add_launches(std::vector<Launch>& launches, const Step& step, SymbolValues symbols) {
    const std::int64_t workgroups = evaluate(step.workgroups, symbols);
    if (workgroups <= 0) return;
    const auto launch = [&] { launches.push_back({&step, workgroups, evaluate(step.arguments, symbols)}); };
    if (step.merges_up_to == 0) {
        launch();
        return;
    }
    const std::int64_t length = evaluate(step.merges_up_to, symbols);
    // The runs must not overflow as they double.
    if (length > INT64_MAX / 8) fail(ErrorCode::unsupported, "a row of ", length, " is too long to sort");
    for (std::int64_t run = sort_block, half = 0; run < length || half == 1; run *= 2, half = 1 - half) {
        symbols[std::string(merged_run_symbol)] = std::min(run, length);
        symbols[std::string(merged_half_symbol)] = half;
        launch();
    }
}

/// Keeps the order of the launches, since hoisting independent ones would lengthen their results' lives.
void place_barriers(std::vector<Launch>& launches) {
    std::set<ValueId> used;
    std::set<ValueId> written;
    for (Launch& launch : launches) {
        const Step& step = *launch.step;
        std::set<ValueId> own;
        for (const Operand& operand : step.operands) {
            if (operand.kind == Operand::Kind::tensor) own.insert(operand.value);
        }
        launch.needs_barrier =
            std::ranges::any_of(own, [&](ValueId value) { return written.contains(value); }) ||
            std::ranges::any_of(step.written, [&](ValueId value) { return used.contains(value); });
        if (launch.needs_barrier) used = written = {};
        used.merge(own);
        written.insert(step.written.begin(), step.written.end());
    }
}

std::map<ValueId, Place> places_outside_scratch(const Program& program) {
    const Graph& graph = program.graph;
    std::map<ValueId, Place> places;
    for (const Phase phase : {Phase::setup, Phase::sizing}) {
        for (const ValueId value : find_lasting_values(program, phase))
            places[value] = {Place::Base::fixed, value};
    }
    for (const Node& node : graph.nodes) {
        if (node.op == Op::constant) places[node.output()] = {Place::Base::fixed, node.output()};
    }
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) places[graph.inputs[i]] = {Place::Base::input, i};
    for (std::size_t i = 0; i < graph.outputs.size(); ++i)
        places[graph.outputs[i]] = {Place::Base::output, i};
    return places;
}

/// Lifetimes count barriers, so memory is only reused across one.
void place_operands(LaunchPlan& plan, const Program& program, const SymbolValues& symbols) {
    std::map<ValueId, Place> places = places_outside_scratch(program);
    // Until the arena is planned, places in the scratch memory hold the numbers of their lifetimes.
    std::vector<Lifetime> lifetimes;
    std::size_t now = 0;
    for (Launch& launch : plan.launches) {
        if (launch.needs_barrier) ++now;
        for (const Operand& operand : launch.step->operands) {
            if (operand.kind == Operand::Kind::fault) {
                const std::uint64_t bytes = launch.step->checks.size() * sizeof(IndexFault);
                launch.places.push_back({Place::Base::faults, plan.fault_bytes, bytes});
                plan.fault_bytes += (bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
                continue;
            }
            const auto [entry, is_new] =
                places.emplace(operand.value, Place{Place::Base::scratch, lifetimes.size()});
            Place& place = launch.places.emplace_back(entry->second);
            place.bytes =
                static_cast<std::uint64_t>(evaluate(program.graph.type(operand.value).byte_size(), symbols));
            if (is_new) lifetimes.push_back({place.bytes, now, now});
            if (place.base == Place::Base::scratch) lifetimes[place.number].last = now;
        }
    }
    const ArenaPlan arena = plan_arena(lifetimes, tensor_alignment);
    plan.scratch_bytes = arena.size;
    for (Launch& launch : plan.launches) {
        for (Place& place : launch.places) {
            if (place.base == Place::Base::scratch) place.number = arena.offsets[place.number];
        }
    }
}

void check_sizes(const Program& program, const SymbolValues& symbols) {
    for (const Dim& count : program.narrow_counts) {
        if (const std::int64_t elements = evaluate(count, symbols); elements > largest_narrow_count)
            fail(ErrorCode::unsupported, "a tensor of ", elements,
                 " elements is too large for 32-bit indices. Compile with the option indices=64");
    }
    for (const IndexedAxis& axis : program.indexed_axes) {
        if (evaluate(axis.extent, symbols) == 0 && evaluate(axis.indices, symbols) != 0)
            fail(ErrorCode::invalid_argument,
                 axis.origins.empty() ? "" : concatenate(axis.origins.front(), ": "),
                 "every index is out of range for an axis of size 0");
    }
}

}  // namespace

void LaunchPlan::report_faults(std::span<const std::byte> faults) const {
    for (const Launch& launch : launches) {
        const auto place = std::ranges::find(launch.places, Place::Base::faults, &Place::base);
        for (std::size_t check = 0; check < launch.step->checks.size(); ++check) {
            IndexFault fault;
            std::memcpy(&fault, &faults[place->number + (check * sizeof fault)], sizeof fault);
            if (fault.check != 0) fault.report(launch.step->checks[check]);
        }
    }
}

std::set<ValueId> find_lasting_values(const Program& program, Phase phase) {
    std::set<ValueId> results;
    for (const Node& node : program.graph.nodes) {
        if (phase == Phase::setup && node.op == Op::constant) results.insert(node.output());
    }
    std::set<ValueId> lasting;
    for (const Step& step : program.steps) {
        if (step.phase == phase) results.insert(step.written.begin(), step.written.end());
        for (const Operand& operand : step.operands) {
            if (step.phase > phase && operand.kind == Operand::Kind::tensor &&
                results.contains(operand.value))
                lasting.insert(operand.value);
        }
    }
    return lasting;
}

LaunchPlan plan_launches(const Program& program, Phase phase, const SymbolValues& symbols) {
    if (phase != Phase::setup) check_sizes(program, symbols);
    LaunchPlan plan;
    for (const Step& step : program.steps) {
        const auto has_elements = [&](ValueId value) {
            return evaluate(program.graph.type(value).element_count(), symbols) > 0;
        };
        if (step.phase == phase && std::ranges::any_of(step.written, has_elements))
            add_launches(plan.launches, step, symbols);
    }
    place_barriers(plan.launches);
    place_operands(plan, program, symbols);
    return plan;
}

}  // namespace backplane::codegen::gpu
