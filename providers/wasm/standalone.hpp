#pragma once

#include <backplane/records.hpp>

#include "cpu_runtime/kernel_image.hpp"

namespace backplane::wasm {

/// A module that holds the weights and a plan of its steps, and the loader that follows that plan. `outline`
/// has the names of the inputs and outputs, and `symbols` those of the graph that was compiled.
ExportedFiles standalone_files(const cpu_runtime::KernelImage& image, const Graph& outline,
                               std::span<const std::string> symbols);

}  // namespace backplane::wasm
