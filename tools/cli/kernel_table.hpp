#pragma once

#include <backplane/api/reports.hpp>

namespace backplane::cli {

using Resources = decltype(KernelStep::resources);

/// Such as "40 registers, 0 spilled bytes".
std::string resources_text(const Resources& resources);

/// Prints a heading, the steps, and any generated code.
void print_kernel(const KernelReport& kernel);

}  // namespace backplane::cli
