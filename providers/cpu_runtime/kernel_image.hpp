#pragma once

#include <backplane/options.hpp>

#include "codegen/cpu/program.hpp"
#include "cpu_runtime/llvm_compiler.hpp"

namespace backplane::cpu_runtime {

/// All that compiling gives, before anything is loaded or packed.
struct KernelImage {
    /// It has no functions any more, and of its graph's nodes only the constants that steps read.
    codegen::cpu::Program program;
    std::size_t subgraph_values = 0;  ///< The values after these are the generator's own.
    std::vector<ObjectFile> objects;
    std::vector<std::string> needs;  ///< Of the processor.
    int level = 0;
    std::string source;  ///< Only with the option `debug`. It is not serialised.
};

KernelImage compile_image(const Graph& subgraph, const InstructionSet& instruction_set,
                          const CompilationOptions& options, const Services& services);

/// Leaves out the subgraph's weights.
std::vector<std::byte> serialize_image(const KernelImage& image);
/// Checks all but the machine code.
KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph);

}  // namespace backplane::cpu_runtime
