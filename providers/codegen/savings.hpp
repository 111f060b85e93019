#pragma once

#include "codegen/fusion.hpp"

namespace backplane::codegen {

/// What fusing one group has gained.
struct Saving {
    std::string rule;  ///< Empty if it would be one group without fusion too.
    Dim bytes = 0;     ///< For writing each tensor that now stays out of memory, and reading it once.
};

/// `group` is one of `fused`, and `unfused` is the same graph's plan without fusion.
Saving saving_of(const Graph& graph, const Group& group, const FusionPlan& fused, const FusionPlan& unfused);

}  // namespace backplane::codegen
