#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::codegen {

/// Replaces scatters that combine with sorted edges and segment reductions. Those with the same keys share
/// one sort, which is made only if one of them has rows of `least_features` or more.
void lower_scatters_to_segments(Graph& graph, std::int64_t least_features);

/// Leaves no scatter, so that no two threads write the same element.
void lower_all_scatters(Graph& graph);

}  // namespace backplane::codegen
