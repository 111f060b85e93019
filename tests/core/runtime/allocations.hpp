#pragma once

#include <cstddef>

namespace backplane::testing {

/// How often any thread of this program has called `operator new`.
std::size_t allocations();

}  // namespace backplane::testing
