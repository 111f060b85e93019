#pragma once

#include "plugins/registry.hpp"

namespace backplane::core {

/// Looks again for all that the host and the plugins need.
Diagnosis diagnose(const HostSettings& settings, Registry& registry);

}  // namespace backplane::core
