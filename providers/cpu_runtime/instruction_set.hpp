#pragma once

#include <string>
#include <vector>

#include "codegen/cpu/tuning.hpp"

namespace backplane::cpu_runtime {

/// A level of vector instructions that code can be generated for. Whoever makes one starts LLVM's back end
/// for it.
struct InstructionSet {
    std::string name;
    codegen::cpu::Machine machine;
    std::string llvm_triple;
    std::string llvm_cpu;
    std::string llvm_features;
    std::vector<std::string> needs = {};  ///< The architecture, and LLVM's names for features.
    bool is_position_independent = true;
};

}  // namespace backplane::cpu_runtime
