#pragma once

#include "runtime/program.hpp"

namespace backplane::core {

/// Adds the program's stages, and the copies that a run schedules around them, as graph number `graph`.
void add_itinerary(const Program& program, std::uint64_t graph, Explanation& explanation);

}  // namespace backplane::core
