#pragma once

#include "gpu_runtime/vendor.hpp"

namespace backplane::cuda {

WantedLibrary wanted_driver();
/// CUDA's driver API, with cuBLASLt and NVML where they are installed.
std::unique_ptr<gpu_runtime::Driver> open_driver();

}  // namespace backplane::cuda
