#pragma once

#include "runtime/program.hpp"

namespace backplane::core {

/// The device that stands for the host when a graph is divided. It takes one branch or loop at a time.
std::shared_ptr<Device> make_host_device();

/// Runs the one branch or loop of `subgraph`, whose regions were compiled to `regions`. Its operands and
/// results are in the memory of `home`. `mode` says whether a run may compile.
std::unique_ptr<CustomKernel> make_region_driver(const Graph& subgraph,
                                                 std::vector<std::shared_ptr<const Program>> regions,
                                                 std::shared_ptr<const Device> home, CompileTerms::Mode mode);

}  // namespace backplane::core
