#pragma once

#include "codegen/fusion.hpp"

namespace backplane::codegen {

/// What a group touches while its loops are at one position of its frame.
struct Footprint {
    Coordinates position;            ///< One index per axis of the frame.
    Access root;                     ///< There is none where one of its conditions is negative.
    std::vector<Access> loads;       ///< Of stored values; without a contraction's panels.
    std::vector<Dim> other_indices;  ///< Expressions that are tested or used as numbers.
};

Footprint footprint_of(const AccessMap& map, const FusionPlan& plan, const Group& group);

}  // namespace backplane::codegen
