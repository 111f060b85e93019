#pragma once

#include "cpu_runtime/kernel_image.hpp"

// From a subgraph to a module of WebAssembly. Any thread may call these.

namespace backplane::wasm {

inline constexpr std::uint64_t page_bytes = 1 << 16;
inline constexpr std::uint64_t most_pages = 1 << 16;
/// For the arrays of one generated function, which hold a register tile or a short table.
inline constexpr std::uint64_t stack_bytes = 2 * page_bytes;
/// What the linker lays out: a stack, and no data.
inline constexpr std::uint64_t reserved_bytes = stack_bytes + page_bytes;
inline constexpr const char* stack_pointer_name = "__stack_pointer";

/// "simd128", or "relaxed", which also fuses multiplications and additions. Throws for another name.
cpu_runtime::InstructionSet instruction_set_named(std::string_view name);

cpu_runtime::KernelImage compile_image(const Graph& subgraph,
                                       const cpu_runtime::InstructionSet& instruction_set,
                                       const CompilationOptions& options, const Services& services);

enum class Memory : std::uint8_t {
    shared,  ///< It is the module's only import, and the stack pointer is exported.
    own,     ///< The module exports it, and imports nothing.
};

/// The module exports the function of each object file.
std::string link_module(std::span<const cpu_runtime::ObjectFile> objects, Memory memory);

}  // namespace backplane::wasm
