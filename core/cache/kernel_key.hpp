#pragma once

#include <backplane/sdk/provider.hpp>

namespace backplane::core {

/// Names what a kernel computes, and how it was asked for: the subgraph, the weights that the device may bake
/// in, and the options. It is the same on every machine.
std::string kernel_key(const Graph& subgraph, const CompilationOptions& options,
                       const HardwareCapability& capability);

/// Also names all that made the kernel: the device, its driver, firmware and compiler, the plugin's `build`
/// and the provider's settings.
std::string key_on_device(const std::string& kernel, const HardwareDevice& device, const Settings& settings,
                          const std::string& build);

}  // namespace backplane::core
