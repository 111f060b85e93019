#pragma once

#include "codegen/cpu/tuning.hpp"
#include "codegen/element_emitter.hpp"

namespace backplane::codegen::cpu {

/// What a schedule works with while it writes the function for one group.
struct Workbench {
    const AccessMap& map;
    const FusionPlan& plan;
    const Group& group;
    const Tuning& tuning;
    Layouts& layouts;  ///< The schedule sets the root's, unless that must be row-major.
    ir::Builder& code;
    Cursor& cursor;
    ElementEmitter& elements;
    ir::Value first_task;
    ir::Value end_task;

    /// Emits `body` for each task that the function is asked to do, out of a grid of them.
    /// Returns how many tasks there are.
    Dim for_each_task(const Shape& grid, const std::function<void(const Coordinates&)>& body) const;
};

/// How a function's work is divided. Tasks are independent, and any thread may do any range of them.
struct Workload {
    Dim tasks;
    Dim cost;  ///< Roughly, processor cycles for all of them.
    std::string description;
};

Workload schedule_loops(const Workbench& bench);
Workload schedule_contraction(const Workbench& bench);
Workload schedule_scatter(const Workbench& bench);
Workload schedule_scan(const Workbench& bench);
Workload schedule_ranking(const Workbench& bench);

}  // namespace backplane::codegen::cpu
