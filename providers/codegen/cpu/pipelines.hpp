#pragma once

#include "codegen/cpu/tuning.hpp"
#include "codegen/element_emitter.hpp"

namespace backplane::codegen::cpu {

/// Groups that become one function. If there are several, a task takes a **strip** of rows through all of
/// them, so what they pass on stays in the core's cache and never exists whole: attention's scores, for
/// example.
struct Pipeline {
    std::vector<const Group*> groups;
    /// The rows are numbered across `batches` of `rows` each, and no strip spans two batches.
    Dim batches = 1;
    Dim rows = 1;
    std::int64_t strip_rows = 0;
    /// Whether a contraction's batch axes are those batches. If not, it takes a strip through all of its own.
    bool divides_batches = false;
    std::vector<Dim> row_sizes;  ///< In elements, for what each group but the last passes on.
};

/// Each group of the plan is in one pipeline, and they can run in this order. Sets the layouts of what is
/// passed on inside a pipeline, with the rows outermost.
std::vector<Pipeline> plan_pipelines(const AccessMap& map, const FusionPlan& plan, const Tuning& tuning,
                                     Layouts& layouts);

}  // namespace backplane::codegen::cpu
