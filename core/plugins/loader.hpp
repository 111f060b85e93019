#pragma once

#include <filesystem>
#include <functional>

#include <backplane/sdk/discovery.hpp>

#include "support/log.hpp"

namespace backplane::core {

/// A plugin that has agreed on an ABI version. Its providers may outlive it.
struct LoadedPlugin {
    std::string name;
    std::string version;
    std::shared_ptr<HardwareDiscovery> discovery;
    /// Whether the process that it runs in has ended. Empty if that is this one.
    std::function<bool()> is_lost;
};

/// Into this process.
LoadedPlugin load_plugin(const std::filesystem::path& library, Logger logger);

}  // namespace backplane::core
