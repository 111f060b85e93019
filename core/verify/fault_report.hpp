#pragma once

#include <backplane/api/verification_records.hpp>

#include "verify/fault_search.hpp"

namespace backplane::core {

/// Puts a fault in the user's terms.
Difference describe_fault(const Suspect& device, const Fault& fault);

}  // namespace backplane::core
