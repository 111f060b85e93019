#include "plugins/settings.hpp"

#include <array>
#include <cstdlib>

#include "plugins/json_file.hpp"
#include "plugins/library.hpp"
#include "plugins/names.hpp"

namespace backplane::core {
namespace {

using Path = std::filesystem::path;

/// Backplane's folder under an XDG base directory; empty for a user without a home.
Path user_folder(const Environment& environment, const char* variable, const char* under_home) {
    if (const Path base = environment(variable); base.is_absolute()) return base / "backplane";
    const Path home = environment("HOME");
    return home.is_absolute() ? home / under_home / "backplane" : Path();
}

std::optional<LogLevel> level_from(const std::string& name) {
    if (name.empty()) return std::nullopt;
    return parse_log_level(lower_case(name));
}

RequestedSettings from_variables(const Environment& environment) {
    RequestedSettings settings;
    for (const std::string& entry : split_items(environment("BACKPLANE_PLUGIN_PATH"), ':')) {
        // A relative entry would load code from wherever the process happens to be started.
        if (Path(entry).is_absolute()) settings.plugin_paths.emplace_back(entry);
    }
    settings.deny = {environment("BACKPLANE_DENY")};
    settings.cache_folder = environment("BACKPLANE_CACHE_DIR");
    settings.settings_file = environment("BACKPLANE_SETTINGS");
    try {
        settings.log_level = level_from(environment("BACKPLANE_LOG_LEVEL"));
    } catch (const Error& error) {
        fail(error.code(), "BACKPLANE_LOG_LEVEL: ", error.what());
    }
    return settings;
}

RequestedSettings from_file(const Path& path, const Environment& environment) {
    const JsonFile file("settings file", path);
    file.expect_only(std::to_array<std::string_view>({"plugin_paths", "deny", "cache_folder", "log_level"}));
    const auto located = [&](const std::string& given) {
        const Path home = environment("HOME");
        if (given.starts_with("~/") && home.is_absolute()) return home / given.substr(2);
        return given.empty() ? Path() : std::filesystem::absolute(path).parent_path() / given;
    };

    RequestedSettings settings;
    for (const std::string& entry : file.texts("plugin_paths"))
        settings.plugin_paths.push_back(located(entry));
    settings.deny = file.texts("deny");
    settings.cache_folder = located(file.text("cache_folder"));
    const std::string level = file.text("log_level");
    try {
        settings.log_level = level_from(level);
    } catch (const Error& error) {
        file.reject(error.what());
    }
    return settings;
}

/// A default place that does not exist is normal, unlike one that was asked for.
Path if_present(const Path& folder, const char* name) {
    std::error_code ignored;
    return !folder.empty() && std::filesystem::exists(folder / name, ignored) ? folder / name : Path();
}

RequestedSettings defaults(const Environment& environment) {
    return {
        .plugin_paths = {if_present(user_folder(environment, "XDG_DATA_HOME", ".local/share"), "plugins"),
                         if_present(own_folder(), "backplane/plugins")},
        .deny = {},
        .cache_folder = user_folder(environment, "XDG_CACHE_HOME", ".cache"),
        .log_level = HostSettings().log_level,
        .settings_file = if_present(user_folder(environment, "XDG_CONFIG_HOME", ".config"), "settings.json")};
}

void fill_in(RequestedSettings& settings, const RequestedSettings& weaker) {
    settings.plugin_paths.insert(settings.plugin_paths.end(), weaker.plugin_paths.begin(),
                                 weaker.plugin_paths.end());
    settings.deny.insert(settings.deny.end(), weaker.deny.begin(), weaker.deny.end());
    if (settings.cache_folder.empty()) settings.cache_folder = weaker.cache_folder;
    if (!settings.log_level) settings.log_level = weaker.log_level;
    if (settings.settings_file.empty()) settings.settings_file = weaker.settings_file;
}

}  // namespace

std::string process_variable(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
}

HostSettings resolve_settings(const RequestedSettings& caller, const Environment& environment) {
    RequestedSettings asked = caller;
    fill_in(asked, from_variables(environment));
    const RequestedSettings fallback = defaults(environment);
    const Path file = asked.settings_file.empty() ? fallback.settings_file : asked.settings_file;
    if (!file.empty()) fill_in(asked, from_file(file, environment));
    fill_in(asked, fallback);

    HostSettings settings{{}, {}, {}, *asked.log_level};
    for (const std::string& list : asked.deny)
        std::ranges::move(split_items(list, ','), std::back_inserter(settings.deny));
    if (!asked.cache_folder.empty()) settings.cache_folder = std::filesystem::absolute(asked.cache_folder);
    for (const Path& path : asked.plugin_paths) {
        if (!path.empty()) settings.plugin_paths.push_back(std::filesystem::absolute(path));
    }
    return settings;
}

}  // namespace backplane::core
