#pragma once

#include "gpu_runtime/vendor.hpp"

namespace backplane::cuda {

/// 90 for sm_90. Fails unless it is the name of an architecture.
int compute_capability(const std::string& architecture);

WantedLibrary wanted_compiler();
/// NVRTC.
std::unique_ptr<gpu_runtime::Compiler> open_compiler();

}  // namespace backplane::cuda
