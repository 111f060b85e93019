#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// A reduction of a large tensor to one number becomes one of its rows, which threads can share, and one of
/// their results.
void split_whole_reductions(Graph& graph);

}  // namespace backplane::codegen
