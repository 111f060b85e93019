#include "runtime/itinerary.hpp"

#include "runtime/buffers.hpp"
#include "runtime/schedule.hpp"

namespace backplane::core {
namespace {

/// From a value to the position of the stage that makes it.
using Makers = std::map<ValueId, std::uint64_t>;

std::string name_of(Place place) {
    return place != nullptr ? place->id() : std::string(host_id);
}

Makers add_stages(const Program& program, std::uint64_t graph, std::vector<StageReport>& reports) {
    const auto have_in_common = [](const std::vector<ValueId>& some, const std::vector<ValueId>& others) {
        return std::ranges::find_first_of(some, others) != some.end();
    };
    Makers makers;
    for (const Stage& stage : program.stages) {
        std::set<std::uint64_t> sources;
        for (const ValueId input : stage.inputs()) {
            if (makers.contains(input)) sources.insert(makers.at(input));
        }
        for (const ValueId output : stage.outputs()) makers.emplace(output, reports.size());
        StageReport& report = reports.emplace_back(
            StageReport{.device = stage.device()->id(),
                        .graph = graph,
                        .sources = {sources.begin(), sources.end()},
                        .reads_inputs = have_in_common(stage.inputs(), program.graph.inputs),
                        .gives_outputs = have_in_common(stage.outputs(), program.graph.outputs)});
        for (const Origin& node : stage.nodes()) report.nodes.push_back(node.name);
    }
    return makers;
}

void add_size(const TensorType& type, const std::optional<SymbolValues>& symbols, CopyReport& copy) {
    if (symbols || std::ranges::all_of(type.shape, &Dim::is_constant)) {
        copy.bytes = byte_size(type.element, evaluate(type.shape, symbols.value_or(SymbolValues())));
    } else {
        copy.bytes_formula =
            concatenate(type.element_count() * Dim(static_cast<std::int64_t>(size_of(type.element))));
    }
}

BindingLayout all_on_host(const Graph& graph) {
    return {std::vector<Place>(graph.inputs.size()), std::vector<Place>(graph.outputs.size()),
            std::vector<bool>(graph.outputs.size())};
}

}  // namespace

void add_itinerary(const Program& program, std::uint64_t graph, Explanation& explanation) {
    std::uint64_t next_stage = explanation.stages.size();
    const Makers makers = add_stages(program, graph, explanation.stages);
    const LatestUse::Facts use = program.latest_use.get();
    const Schedule schedule = outline_schedule(program, use.layout.value_or(all_on_host(program.graph)));
    for (const Step& step : schedule.steps) {
        if (step.kind == Step::Kind::launch) ++next_stage;
        if (step.kind != Step::Kind::copy) continue;
        const Place from = schedule.slots[step.reads.front()].place;
        const Place to = schedule.slots[step.writes.front()].place;
        if (from == to) continue;
        const Value& value = program.graph.values[step.value];
        CopyReport& copy = explanation.copies.emplace_back(
            CopyReport{.tensor = value.name.empty() ? concatenate('%', step.value) : value.name,
                       .from = name_of(from),
                       .to = name_of(to),
                       .graph = graph});
        if (makers.contains(step.value)) copy.from_stage = makers.at(step.value);
        if (next_stage < explanation.stages.size()) copy.to_stage = next_stage;
        add_size(value.type, use.symbols, copy);
    }
}

}  // namespace backplane::core
