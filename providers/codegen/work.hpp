#pragma once

#include "codegen/fusion.hpp"

namespace backplane::codegen {

/// What a step cannot do without, to hold its time against the machine's limits.
struct Work {
    Dim multiply_adds = 0;  ///< Of products and sums of products. Other arithmetic is not counted.
    Dim bytes = 0;          ///< For reading each operand and writing the result once.
};

/// Of groups that run as one step, and of which only the last writes its root to memory.
Work work_of(const AccessMap& map, const FusionPlan& plan, std::span<const Group* const> groups);

}  // namespace backplane::codegen
