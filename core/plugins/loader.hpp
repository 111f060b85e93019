#pragma once

#include <filesystem>
#include <functional>

#include <backplane/sdk/discovery.hpp>

#include "plugins/manifest.hpp"
#include "support/fork.hpp"
#include "support/log.hpp"

namespace backplane::core {

/// A plugin that has agreed on an ABI version. Its providers may outlive it.
struct LoadedPlugin {
    std::string name;
    std::string version;
    std::shared_ptr<HardwareDiscovery> discovery;
    std::function<bool()> has_ended;  ///< About the process that it runs in. Empty if that is this one.
    ProcessMark loader = {};

    [[nodiscard]] bool is_lost() const { return has_ended && has_ended(); }
};

/// A child that only looks for devices opens none.
enum class ChildPurpose : std::uint8_t { looking, working };

/// Loads a plugin in a new child process, which can open one device. Any thread may call it.
using ChildLoader = std::function<LoadedPlugin(const Manifest&, ChildPurpose)>;

/// Into this process.
LoadedPlugin load_plugin(const std::filesystem::path& library, Logger logger);

/// The process that first asked this about a library. Its drivers belong there, since it is never unloaded.
ProcessMark first_user_of(const std::filesystem::path& library);

}  // namespace backplane::core
