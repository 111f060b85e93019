#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// Whether two built-in nodes compute the same. Large weights are compared by handle, so they are not read.
bool compute_the_same(const Node& first, const Node& second);

/// Equal for nodes that `compute_the_same`.
std::size_t hash_of(const Node& node);

}  // namespace backplane::core
