#pragma once

#include "import/operators/structures.hpp"

// Which lowering a normalised node has.

namespace backplane::core::lowering {

std::optional<Operator> find_operator(const SourceNode& node);
std::optional<Structure> find_structure(const SourceNode& node);

/// Throws unless a node of the default domain has an opset from `since` to the newest.
void expect_opset_from(const SourceNode& node, std::int64_t since);

/// Throws `unsupported` unless the operators of a node and of its bodies are built in or among `custom`.
void expect_known_within(const SourceNode& outer, const CustomOperators& custom);

}  // namespace backplane::core::lowering
