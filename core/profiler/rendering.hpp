#pragma once

#include "profiler/recording.hpp"

namespace backplane::core {

/// JSON in the Trace Event Format: a process for the host and for each device, with slices and counters.
std::string render_trace(const Recording& recording);

/// One HTML page. The recording is in it as JSON, which its script only ever shows as text.
std::string render_page(const Recording& recording);

}  // namespace backplane::core
