#pragma once

#include <span>

#include <backplane/sdk/services.hpp>

#include "cpu_runtime/instruction_set.hpp"
#include "cpu_runtime/loaded_code.hpp"

namespace backplane::cpu_runtime {

/// One for each module from `print_llvm`. If LLVM gives up it throws, and later calls still work.
std::vector<ObjectFile> compile_modules(std::span<const std::string> modules,
                                        const InstructionSet& instruction_set, int level,
                                        const Services& services);

/// The symbol that the object file at this position defines.
std::string function_name(std::size_t module);

}  // namespace backplane::cpu_runtime
