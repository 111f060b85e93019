#pragma once

#include "conformance/launch.hpp"
#include "conformance/trial.hpp"

// Work for the checks that are about something other than arithmetic.

namespace backplane::core::conformance {

/// The trial as the one subgraph that the device compiles for it. Absent if it declines or splits it.
std::optional<Trial> as_one_subgraph(const Rig& rig, const Trial& trial);

/// A few subgraphs that the device takes: with weights, scratch memory and symbols if it has those.
std::vector<Trial> typical_subgraphs(Rig& rig);

struct Workload {
    Trial trial;
    Sample sample;
};

/// A workload with a kernel that has once run it rightly.
struct Proven : Workload {
    std::unique_ptr<CustomKernel> kernel;
};

inline constexpr const char* no_workload = "it runs no built-in operation rightly";

/// Leaves out what the device gets wrong even in a plain run, since that is for `operations` to report.
std::vector<Workload> proven_workloads(Rig& rig, std::size_t most = SIZE_MAX);

/// Likewise, with one kernel at a time. Skips the check if there is none.
void for_each_workload(Rig& rig, const std::function<void(Proven&)>& check);

/// Runs with a state of its own, and expects the right outputs.
HostTensors run_rightly(const Rig& rig, CustomKernel& kernel, const Graph& subgraph, const Sample& sample,
                        const Services& services);

/// The largest of `trial_sizes`, and an odd one.
const SymbolValues& large_sizes();
const SymbolValues& small_sizes();

/// Executes a table's tasks one after another and backwards, as the host may, and claims so many threads.
bp_executor backwards_executor(std::size_t threads);

}  // namespace backplane::core::conformance
