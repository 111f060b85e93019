#pragma once

#include <backplane/sdk/provider.hpp>

#include "cpu_runtime/instruction_set.hpp"

// What the generated code can do, on whichever processor.

namespace backplane::cpu_runtime {

void add_abilities(HardwareCapability& capability);
Support support_for(const Graph& graph, const Node& node, const CompilationOptions& options);
codegen::cpu::Tuning tuning_for(const InstructionSet& instruction_set, const CompilationOptions& options);

}  // namespace backplane::cpu_runtime
