#pragma once

#include <memory>

#include <backplane/sdk/discovery.hpp>

namespace backplane::core {

inline constexpr std::string_view reference_plugin_name = "reference";

/// The `reference` device: the scalar interpreter as a provider, and the oracle for all others. It takes
/// every built-in operation and data type, in host memory, on the calling thread.
std::unique_ptr<HardwareDiscovery> make_reference_discovery();

}  // namespace backplane::core
