#pragma once

#include "runtime/runtime.hpp"
#include "runtime/variant_cache.hpp"

namespace backplane::core {

/// Times a matrix product and a sum of rows, each at growing sizes until a run is long enough to hide what
/// starting it costs. That is as much as models can get from the device through its provider, which may be
/// less than the hardware's peak.
Roof measure_roof(const std::shared_ptr<Runtime>& runtime, const HardwareDevice& device,
                  const CompileTerms& terms);

}  // namespace backplane::core
