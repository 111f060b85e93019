#include "import/lowering/enclosure.hpp"

#include "passes/excerpt.hpp"

namespace backplane::core::lowering {

Enclosure enclose(FoldingBuilder& builder, const std::vector<std::pair<BindingKey, Binding>>& bindings,
                  std::span<const ValueId> awaited) {
    std::vector<ValueId> tensors;
    for (const auto& [key, binding] : bindings)
        tensors.insert(tensors.end(), binding.tensors.begin(), binding.tensors.end());
    const std::vector<bool> waits = values_after(builder.graph(), awaited);
    Excerpt known = excerpt(builder, tensors, {}, [&](ValueId value) {
        return !waits[value] && (builder.needs_a_run(value) || std::ranges::count(awaited, value) != 0);
    });

    Enclosure enclosure;
    Scope& scope = enclosure.scope;
    scope.parameters.assign(known.graph.inputs.begin(), known.graph.inputs.end());
    std::ranges::transform(known.inputs, std::back_inserter(enclosure.arguments), binding_of);
    auto renamed = known.graph.outputs.begin();
    for (const auto& [key, binding] : bindings) {
        if (binding.parameter) {
            scope.parameters.emplace_back(std::get<std::string>(key));
            enclosure.arguments.push_back(binding);
            continue;
        }
        for (ValueId& tensor : (scope.bindings[key] = binding).tensors) tensor = *renamed++;
    }
    scope.known = std::move(known.graph);
    return enclosure;
}

}  // namespace backplane::core::lowering
