#pragma once

#include <filesystem>

#include "verify/fault_search.hpp"

namespace backplane::core {

/// Writes the fault in the layout of ONNX's test data, with the reference's outputs and a README that
/// quotes `summary`. Fails unless `folder` is new or empty.
void save_case(const std::filesystem::path& folder, const Suspect& device, const Fault& fault,
               const std::string& summary);

}  // namespace backplane::core
