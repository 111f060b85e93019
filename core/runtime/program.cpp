#include "runtime/program.hpp"

#include "support/limits.hpp"

namespace backplane::core {

void add_placement(Placements& placements, const NodePlacement& placement) {
    const auto rank = [](const NodePlacement& place) {
        return std::pair(place.fallback, place.device != host_id);
    };
    NodePlacement& kept = placements.try_emplace({placement.name, placement.op}, placement).first->second;
    if (rank(placement) > rank(kept)) kept = placement;
}

void add_rule_reports(std::vector<RuleReport>& totals, const std::vector<RuleReport>& more) {
    if (totals.empty()) {
        totals = more;
        return;
    }
    for (std::size_t index = 0; index < more.size(); ++index) {
        totals[index].matches += more[index].matches;
        totals[index].fused += more[index].fused;
        if (totals[index].reason.empty()) totals[index].reason = more[index].reason;
    }
}

std::vector<TensorType> symbolic_types_of(const Graph& graph) {
    std::map<DataType, std::set<Shape, StructuralLess>> seen;
    std::vector<TensorType> types;
    for (const Value& value : graph.values) {
        if (!value.type.is_static() && seen[value.type.element].insert(value.type.shape).second)
            types.push_back(value.type);
    }
    return types;
}

Resolution resolve(std::shared_ptr<const Program> program, SymbolValues symbols, const CompileTerms& terms) {
    for (const TensorType& type : program->symbolic_types)
        expect_addressable(type.element, evaluate(type.shape, symbols));
    Resolution resolution{std::move(program), {}, std::move(symbols)};
    for (const Stage& stage : resolution.program->stages) {
        const Kernel& kernel = *resolution.kernels.emplace_back(stage.kernel_for(resolution.symbols, terms));
        if (terms.mode == CompileTerms::Mode::warm_up) kernel.warm_up(resolution.symbols, terms.services);
    }
    resolution.program->latest_use.note(resolution.symbols);
    return resolution;
}

const Dim* broken_requirement(std::span<const Dim> requirements, const SymbolValues& symbols) {
    const auto found =
        std::ranges::find_if(requirements, [&](const Dim& dim) { return evaluate(dim, symbols) < 0; });
    return found == requirements.end() ? nullptr : &*found;
}

}  // namespace backplane::core
