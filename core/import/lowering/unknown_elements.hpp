#pragma once

#include "passes/folding_builder.hpp"

namespace backplane::core::lowering {

/// Thrown when a node's lowering needs the elements of a tensor that are not known yet.
struct UnknownElements : std::exception {
    enum class Form : std::uint8_t {
        sizes,    ///< Symbols will do.
        numbers,  ///< Only constants will.
    };

    UnknownElements(ValueId needed, Form needed_as) : value(needed), form(needed_as) {}

    ValueId value;
    Form form;
};

/// What a run has to reveal for some elements to become known.
struct Prerequisites {
    std::vector<ValueId> values;
    UnknownElements::Form form = UnknownElements::Form::sizes;
    std::set<std::string> symbols;
};

/// Asks for as little as it can: of a shape with one computed size, only that size. The values are among
/// `operands` and what these are computed from, because the node's own work is lost when it starts over.
Prerequisites prerequisites_of(FoldingBuilder& builder, const UnknownElements& unknown,
                               std::span<const ValueId> operands);

}  // namespace backplane::core::lowering
