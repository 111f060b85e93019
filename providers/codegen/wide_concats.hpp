#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// Replaces each `concat` of very many parts with a tree of narrower ones, so that no function gets
/// thousands of parameters and branches.
void split_wide_concats(Graph& graph);

}  // namespace backplane::codegen
