#pragma once

#include "import/piece.hpp"
#include "passes/folding_builder.hpp"

namespace backplane::core::lowering {

/// A scope without nodes or outputs, and what to give it.
struct Enclosure {
    Scope scope;
    std::vector<Binding> arguments;  ///< By parameter.
};

/// A scope in which `bindings` mean what they do in the graph of `builder`. What needs no run is carried over
/// as nodes, so that it stays known. So is all that follows from the `awaited` values, which are parameters.
Enclosure enclose(FoldingBuilder& builder, const std::vector<std::pair<BindingKey, Binding>>& bindings,
                  std::span<const ValueId> awaited);

inline Binding binding_of(ValueId tensor) {
    return {ValueKind::tensor, {tensor}};
}

}  // namespace backplane::core::lowering
