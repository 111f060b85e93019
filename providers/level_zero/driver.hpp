#pragma once

#include "gpu_runtime/vendor.hpp"

namespace backplane::level_zero {

/// Level Zero behind the table of functions that `gpu_runtime` calls. A stream is an immediate command list,
/// and an event is one of a pool's. It has no graphs, memory pools or copies between devices.
std::unique_ptr<gpu_runtime::Driver> open_driver();

}  // namespace backplane::level_zero
