#include "import/piece.hpp"

#include "import/normalize.hpp"
#include "import/operator_lookup.hpp"
#include "support/limits.hpp"

namespace backplane::core {

Scope scope_of(const SourceModel& model) {
    return scope_of_normalized(normalize(model));
}

Scope scope_of_normalized(SourceModel model) {
    Scope scope{.model = std::make_shared<const SourceModel>(std::move(model)), .copies_outputs = true};
    if (custom_operators_of(*scope.model).empty()) expect_known_operators(scope);
    GraphBuilder known(scope.known);
    for (const Declaration& input : scope.model->inputs) {
        if (input.is_sequence || input.is_optional || !input.shape || !input.element) {
            expect(input.element || input.is_sequence || input.is_optional, "input '", input.name,
                   "' does not declare its element type");
            scope.parameters.emplace_back(input.name);
            continue;
        }
        concerning(concatenate("input '", input.name, "'"), [&] {
            expect_few_axes(input.shape->size());
            expect_addressable({*input.element, *input.shape});
        });
        const ValueId value = known.input(input.name, {*input.element, *input.shape});
        scope.parameters.emplace_back(value);
        scope.bindings[input.name] = lowering::binding_of(value);
    }
    for (const SourceNode& node : scope.model->nodes) scope.nodes.push_back(&node);
    scope.outputs = scope.model->outputs;
    return scope;
}

bool draws_random_numbers(const SourceModel& model) {
    bool draws = false;
    for (const SourceNode& outer : model.nodes) {
        for_each_within(outer, [&](const SourceNode& node) {
            const std::optional<lowering::Operator> entry = lowering::find_operator(node);
            draws = draws || (entry && entry->is_random);
        });
    }
    return draws;
}

}  // namespace backplane::core
