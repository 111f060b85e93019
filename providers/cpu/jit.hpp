#pragma once

#include "cpu_runtime/loaded_code.hpp"

namespace backplane::cpu {

/// Links object files into this process, for as long as the result lives.
std::unique_ptr<const cpu_runtime::LoadedCode> load_native_code(
    std::span<const cpu_runtime::ObjectFile> objects);

}  // namespace backplane::cpu
