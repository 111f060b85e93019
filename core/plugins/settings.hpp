#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <backplane/isolation.hpp>

#include "support/log.hpp"

namespace backplane::core {

/// From a device's name to bytes.
using MemoryCaps = std::map<std::string, std::uint64_t>;

/// What one source asks for. An empty field leaves the choice to the next source.
struct RequestedSettings {
    std::vector<std::filesystem::path> plugin_paths;  ///< Folders of manifests, or single plugins.
    std::vector<std::string> deny;                    ///< Names of plugins and of devices.
    std::filesystem::path cache_folder;
    std::optional<LogLevel> log_level;
    std::filesystem::path settings_file;
    std::optional<Isolation> isolation;
    std::optional<double> hang_limit_seconds;
    std::optional<std::uint64_t> cache_limit_mb;
    MemoryCaps memory_caps;
};

struct HostSettings {
    /// Every place to search, in order and absolute. Those that were asked for come first.
    std::vector<std::filesystem::path> plugin_paths;
    std::vector<std::string> deny;
    std::filesystem::path cache_folder;  ///< Empty if none was asked for and there is no home folder.
    LogLevel log_level = LogLevel::warning;
    Isolation isolation = Isolation::none;
    std::optional<double> hang_limit_seconds;  ///< If absent, each kind of call has its default.
    std::uint64_t cache_limit_bytes = 0;       ///< With 0, nothing is cached.
    MemoryCaps memory_caps = {};
};

/// Gives a variable's value; empty if it is not set.
using Environment = std::function<std::string(const char* name)>;

/// The process's own variables, or none if it is privileged (set-user-ID, or with capabilities).
std::string process_variable(const char* name);

/// Returns `seconds` if it is a positive number, and throws if not.
double checked_hang_limit(double seconds);

/// Throws if the name is empty, or has a cap already.
void add_memory_cap(MemoryCaps& caps, std::string_view device, std::uint64_t bytes);

/// Where plugins are looked for unasked, whether or not these exist: the user's folder and the
/// installation's.
std::vector<std::filesystem::path> usual_plugin_paths(const Environment& environment = process_variable);

/// Combines the caller's settings, BACKPLANE_* variables, the settings file and the defaults. Lists
/// are joined in that order; of single values, and of caps for one name, the first wins.
HostSettings resolve_settings(const RequestedSettings& caller,
                              const Environment& environment = process_variable);

}  // namespace backplane::core
