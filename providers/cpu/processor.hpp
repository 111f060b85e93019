#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <backplane/records.hpp>

#include "codegen/cpu/tuning.hpp"

namespace backplane::cpu {

/// A level of vector instructions that code can be generated for.
struct InstructionSet {
    std::string name;
    codegen::cpu::Machine machine;
    std::string llvm_cpu;
    std::string llvm_features;
};

/// Those that this processor runs, the best first. Never empty.
const std::vector<InstructionSet>& host_instruction_sets();

/// Throws if this processor does not run it.
const InstructionSet& find_instruction_set(std::string_view name);

/// What the processor and the system say about themselves.
HardwareDevice describe_processor();

}  // namespace backplane::cpu
