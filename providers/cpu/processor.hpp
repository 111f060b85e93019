#pragma once

#include <span>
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
    std::vector<std::string> needs = {};  ///< The architecture, and LLVM's names for features.
};

/// Those that this processor runs, the best first. Never empty.
const std::vector<InstructionSet>& host_instruction_sets();

/// Throws if this processor does not run it.
const InstructionSet& find_instruction_set(std::string_view name);

/// For every processor that has it, which this one need not. Throws if there is none of that name.
InstructionSet portable_instruction_set(std::string_view name);

/// Throws `unavailable` unless this processor has all of them.
void expect_processor_has(std::span<const std::string> needs);

/// What the processor and the system say about themselves.
HardwareDevice describe_processor();

}  // namespace backplane::cpu
