#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// Replaces the pieces that exporters split `gelu` and `layer_norm` into, where nothing else reads them.
/// `graph` has been folded and has no dead nodes.
Graph recognize_composites(const Graph& graph);

}  // namespace backplane::core
