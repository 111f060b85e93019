#pragma once

#include "codegen/cpu/schedule.hpp"

namespace backplane::codegen::cpu {

/// The base of a schedule that computes its group's anchor itself, and leaves the rest to an epilogue.
class AnchoredSchedule {
protected:
    explicit AnchoredSchedule(const Workbench& bench)
        : bench_(bench),
          node_(*bench.group.anchor),
          cursor_(bench.cursor),
          footprint_(footprint_of(bench.map, bench.plan, bench.group)) {}

    /// Runs the epilogue on the anchor's element that the cursor is at, and stores the root's.
    void write_root(ir::Value of_anchor) {
        ElementEmitter& elements = bench_.elements;
        elements.scoped([&] {
            elements.define(node_.output(), of_anchor);
            elements.store(footprint_.root, elements.compute(footprint_.root));
        });
    }

    const Workbench& bench_;
    const Node& node_;  ///< The anchor.
    Cursor& cursor_;
    Footprint footprint_;
};

}  // namespace backplane::codegen::cpu
