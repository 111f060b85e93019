#pragma once

#include "cpu_runtime/loaded_code.hpp"
#include "wasm/linear_memory.hpp"

namespace backplane::wasm {

/// Links the object files into a module, which can reach `memory` and nothing else. A call that traps throws.
std::unique_ptr<const cpu_runtime::LoadedCode> load_into_sandbox(
    const Engine& engine, LinearMemory& memory, std::span<const cpu_runtime::ObjectFile> objects);

}  // namespace backplane::wasm
