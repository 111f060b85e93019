#pragma once

#include "gpu_runtime/vendor.hpp"

namespace backplane::hip {

WantedLibrary wanted_compiler();
/// hiprtc.
std::unique_ptr<gpu_runtime::Compiler> open_compiler();

}  // namespace backplane::hip
