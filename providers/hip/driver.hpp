#pragma once

#include "gpu_runtime/vendor.hpp"

namespace backplane::hip {

WantedLibrary wanted_driver();
/// The HIP runtime.
std::unique_ptr<gpu_runtime::Driver> open_driver();

}  // namespace backplane::hip
