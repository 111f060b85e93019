#pragma once

#include "codegen/cpu/tuning.hpp"
#include "codegen/element_emitter.hpp"
#include "codegen/footprint.hpp"

namespace backplane::codegen::cpu {

/// The rows of a `Pipeline` that one task takes through its groups.
struct Strip {
    Dim batch;
    Dim rows_per_batch;
    Dim first;  ///< Within the batch.
    Dim end;
    std::int64_t most_rows;
    bool divides_batches;
};

/// What a schedule works with while it writes the function for one group.
struct Workbench {
    const AccessMap& map;
    const FusionPlan& plan;
    const Group& group;
    const Tuning& tuning;
    Layouts& layouts;
    ir::Builder& code;
    Cursor& cursor;
    ElementEmitter& elements;
    ir::Value first_task;
    ir::Value end_task;
    /// If set, the code is for these rows alone, and has no tasks of its own.
    std::optional<Strip> strip = {};

    /// Emits `body` for each task that the function is asked to do, out of a grid of them.
    /// Returns how many tasks there are.
    Dim for_each_task(const Shape& grid, const std::function<void(const Coordinates&)>& body) const;
    /// Places `indices` at each row of the strip, or else at each of their positions as a task, and emits
    /// `body`.
    Dim for_each_row(const Coordinates& indices, const std::function<void()>& body) const;
    /// Has the root's layout follow loops in this order, unless it is settled already.
    void lay_out_root(const Footprint& footprint, const AxisOrder& order) const;
};

/// How a function's work is divided. Tasks are independent, and any thread may do any range of them.
struct Workload {
    Dim tasks;
    Dim cost;  ///< Roughly, processor cycles for all of them.
    std::string description;
};

Workload schedule_loops(const Workbench& bench);
Workload schedule_contraction(const Workbench& bench);
Workload schedule_transform(const Workbench& bench);
Workload schedule_scatter(const Workbench& bench);
Workload schedule_grouping(const Workbench& bench);
Workload schedule_scan(const Workbench& bench);
Workload schedule_ranking(const Workbench& bench);

}  // namespace backplane::codegen::cpu
