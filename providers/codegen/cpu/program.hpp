#pragma once

#include <backplane/sdk/services.hpp>

#include "codegen/cpu/tuning.hpp"
#include "codegen/operand.hpp"
#include "codegen/phase.hpp"
#include "codegen/savings.hpp"
#include "codegen/tracing_builder.hpp"
#include "codegen/work.hpp"

namespace backplane::codegen::cpu {

/// One call of a generated function, or several that share out its tasks.
///
/// The function's scalars are the first task, the one after the last, and then the values of `symbols`.
struct Step {
    std::size_t function = 0;  ///< An index into `Program::functions`.
    std::vector<Operand> operands;
    std::vector<std::string> symbols;
    ValueId result = 0;
    Dim tasks;
    Dim cost;  ///< Roughly, processor cycles.
    Phase phase = Phase::run;
    std::string description;
    std::vector<Origin> origins;
    std::vector<std::vector<Origin>> checks;  ///< What each `IndexFault::check` stands for.
    Saving saving;                            ///< In the original's symbols.
    Work work;
};

struct Program {
    /// The subgraph as it was scheduled. It has more values than the original, and symbols of its own.
    Graph graph;
    std::vector<std::string> symbols;    ///< Their names, in the order of the original's.
    std::vector<std::string> functions;  ///< Modules of LLVM IR. Steps that have the same code share one.
    std::vector<Step> steps;
    std::vector<WeightRange> relied_on = {};
};

/// Schedules a subgraph of primitives, and of convolutions for which `is_tiled_convolution` holds.
Program generate_program(Graph subgraph, const Tuning& tuning, bool aggressive,
                         const Cancellation& cancellation = Cancellation());

}  // namespace backplane::codegen::cpu
