#pragma once

#include "arguments.hpp"
#include "conform_report.hpp"

namespace backplane::cli {

/// Finds the device and runs the checks on it, in child processes unless the arguments say otherwise. The
/// report has no conclusions and no replay commands yet.
ConformReport run_checks(const SharedArguments& shared, const ConformArguments& arguments,
                         std::span<const ConformanceCheck> checks);

/// From now on, standard output is that file.
void point_output_at(int descriptor);

}  // namespace backplane::cli
