#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <backplane/records.hpp>

#include "cpu_runtime/instruction_set.hpp"

namespace backplane::cpu {

using cpu_runtime::InstructionSet;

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
