#pragma once

#include <backplane/sdk/provider.hpp>

#include "interpreter/host_tensor.hpp"

// Runs kernels outside any plan, from and to host memory.

namespace backplane::core {

/// The device that is being verified. It outlives this view of it.
struct Suspect {
    const HardwareDevice& details;
    CustomHardwareProvider& provider;
    CompilationOptions options;  ///< As the device gets them.
};

/// Copies `buffers`, which hold `values` of `graph` and which no queued work writes.
HostTensors download(const Suspect& device, std::span<const DeviceBuffer> buffers, const Graph& graph,
                     std::span<const ValueId> values, const SymbolValues& symbols);

/// The values of the subgraph's symbols, in the order in which its kernel takes them.
Integers symbol_arguments(const Graph& subgraph, const SymbolValues& symbols);

/// Null if the device declines the subgraph.
std::unique_ptr<CustomKernel> compile_on(const Suspect& device, const Graph& subgraph,
                                         const Services& services);

/// `kernel` was compiled from `subgraph`.
HostTensors run_on(const Suspect& device, CustomKernel& kernel, const Graph& subgraph,
                   const HostTensors& inputs, const SymbolValues& symbols, const Services& services);

}  // namespace backplane::core
