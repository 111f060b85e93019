#pragma once

#include "conformance/rig.hpp"

namespace backplane::core::conformance {

using Checks = std::vector<Check>;

/// A check that passes by returning.
Check plain_check(std::string name, std::function<void(Rig&)> body);

Checks operation_checks();
Checks graph_checks();
Checks operator_checks();
Checks memory_checks();
Checks queue_checks();
Checks thread_checks();
Checks lifecycle_checks();
Checks serialization_checks();
Checks claim_checks();
Checks profiler_checks();

}  // namespace backplane::core::conformance
