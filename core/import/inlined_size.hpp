#pragma once

#include "import/source_model.hpp"

namespace backplane::core {

/// By domain, name and overload.
using Functions = std::map<std::array<std::string_view, 3>, const SourceFunction*>;

/// Throws if inlining would give too many nodes, without making any. It does not see the graphs that are
/// arguments of functions, so inlining has to count too.
void expect_small_once_inlined(const SourceGraph& graph, const Functions& functions);

/// Of the names and attributes that a copy of the node would not share with it.
std::size_t copied_bytes(const SourceNode& node);
std::size_t copied_bytes(const SourceAttributes& attributes);

/// Throws unless bodies and calls of functions may go this deep.
void expect_shallow(std::size_t depth);

}  // namespace backplane::core
