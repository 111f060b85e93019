#pragma once

#include <deque>

#include "runtime/stage.hpp"

namespace backplane::core {

/// One lowering of a model, placed on devices and compiled.
struct Program {
    /// The values and requirements. Of the nodes only the constants that are outputs remain, so that
    /// weights which providers have packed can be freed.
    Graph graph;
    std::vector<TensorType> output_types;   ///< As the caller sees them: the graph may give their bytes.
    std::deque<Stage> stages;               ///< Each reads only earlier ones.
    std::vector<NodePlacement> placements;  ///< For each of the user's nodes.

    [[nodiscard]] std::size_t fallback_nodes() const {
        return std::ranges::count(placements, true, &NodePlacement::fallback);
    }
};

}  // namespace backplane::core
