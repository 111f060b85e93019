#include "plugins/settings.hpp"

#include <array>
#include <charconv>
#include <cmath>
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

std::optional<Isolation> isolation_from(const std::string& name) {
    if (name.empty()) return std::nullopt;
    constexpr auto names = std::to_array<std::pair<std::string_view, Isolation>>(
        {{"none", Isolation::none}, {"discovery", Isolation::discovery}, {"full", Isolation::full}});
    for (const auto& [known, isolation] : names) {
        if (known == lower_case(name)) return isolation;
    }
    fail(ErrorCode::invalid_argument, "'", name,
         "' is not a kind of isolation. Use none, discovery or full.");
}

double number_in(const std::string& text, std::string_view unit) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size())
        fail(ErrorCode::invalid_argument, "'", text, "' is not a number of ", unit);
    return number;
}

std::optional<double> hang_limit_from(const std::string& text) {
    if (text.empty()) return std::nullopt;
    return checked_hang_limit(number_in(text, "seconds"));
}

std::uint64_t checked_megabytes(double count) {
    if (count >= 0 && count <= 1e12 && count == std::floor(count)) return static_cast<std::uint64_t>(count);
    fail(ErrorCode::invalid_argument, "the cache's limit is ", count,
         ", but must be a whole number of megabytes, up to 10^12");
}

std::optional<std::uint64_t> megabytes_from(const std::string& text) {
    if (text.empty()) return std::nullopt;
    return checked_megabytes(number_in(text, "megabytes"));
}

void add_cap_in_megabytes(MemoryCaps& caps, std::string_view device, double megabytes) {
    if (std::isnan(megabytes) || megabytes < 0 || megabytes > 1e12) {
        fail(ErrorCode::invalid_argument, "the memory cap of '", device, "' is ", megabytes,
             ", but must be from 0 to 1e12 megabytes");
    }
    add_memory_cap(caps, device, static_cast<std::uint64_t>(std::llround(megabytes * 1e6)));
}

MemoryCaps caps_from(const std::string& list) {
    MemoryCaps caps;
    for (const std::string& item : split_items(list, ',')) {
        const std::vector<std::string> sides = split_items(item, '=');
        if (sides.size() != 2)
            fail(ErrorCode::invalid_argument, "'", item, "' should have the form DEVICE=MEGABYTES");
        add_cap_in_megabytes(caps, sides[0], number_in(sides[1], "megabytes"));
    }
    return caps;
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
    const auto parsed = [&](const char* variable, const auto& parse) {
        try {
            return parse(environment(variable));
        } catch (const Error& error) {
            fail(error.code(), variable, ": ", error.what());
        }
    };
    settings.log_level = parsed("BACKPLANE_LOG_LEVEL", level_from);
    settings.isolation = parsed("BACKPLANE_ISOLATION", isolation_from);
    settings.hang_limit_seconds = parsed("BACKPLANE_HANG_LIMIT", hang_limit_from);
    settings.cache_limit_mb = parsed("BACKPLANE_CACHE_LIMIT_MB", megabytes_from);
    settings.memory_caps = parsed("BACKPLANE_MEMORY_CAP_MB", caps_from);
    return settings;
}

RequestedSettings from_file(const Path& path, const Environment& environment) {
    const JsonFile file("settings file", path);
    file.expect_only(
        std::to_array<std::string_view>({"plugin_paths", "deny", "cache_folder", "cache_limit_mb",
                                         "log_level", "isolation", "hang_limit_seconds", "memory_cap_mb"}));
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
    const std::string isolation = file.text("isolation");
    const std::optional<double> seconds = file.number("hang_limit_seconds");
    const std::optional<double> megabytes = file.number("cache_limit_mb");
    const JsonFile::Numbers caps = file.numbers("memory_cap_mb");
    try {
        for (const auto& [device, cap] : caps) add_cap_in_megabytes(settings.memory_caps, device, cap);
        if (megabytes) settings.cache_limit_mb = checked_megabytes(*megabytes);
        settings.log_level = level_from(level);
        settings.isolation = isolation_from(isolation);
        if (seconds) settings.hang_limit_seconds = checked_hang_limit(*seconds);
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
    std::vector<Path> plugin_paths = usual_plugin_paths(environment);
    for (Path& path : plugin_paths) path = if_present(path.parent_path(), "plugins");
    return {
        .plugin_paths = std::move(plugin_paths),
        .deny = {},
        .cache_folder = user_folder(environment, "XDG_CACHE_HOME", ".cache"),
        .log_level = HostSettings().log_level,
        .settings_file = if_present(user_folder(environment, "XDG_CONFIG_HOME", ".config"), "settings.json"),
        .isolation = HostSettings().isolation,
        .cache_limit_mb = 1000};
}

void fill_in(RequestedSettings& settings, const RequestedSettings& weaker) {
    settings.plugin_paths.insert(settings.plugin_paths.end(), weaker.plugin_paths.begin(),
                                 weaker.plugin_paths.end());
    settings.deny.insert(settings.deny.end(), weaker.deny.begin(), weaker.deny.end());
    if (settings.cache_folder.empty()) settings.cache_folder = weaker.cache_folder;
    if (!settings.log_level) settings.log_level = weaker.log_level;
    if (settings.settings_file.empty()) settings.settings_file = weaker.settings_file;
    if (!settings.isolation) settings.isolation = weaker.isolation;
    if (!settings.hang_limit_seconds) settings.hang_limit_seconds = weaker.hang_limit_seconds;
    if (!settings.cache_limit_mb) settings.cache_limit_mb = weaker.cache_limit_mb;
    settings.memory_caps.insert(weaker.memory_caps.begin(), weaker.memory_caps.end());
}

}  // namespace

std::string process_variable(const char* name) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
}

double checked_hang_limit(double seconds) {
    if (std::isfinite(seconds) && seconds > 0) return seconds;
    fail(ErrorCode::invalid_argument, "the hang limit is ", seconds,
         ", but must be a positive number of seconds");
}

void add_memory_cap(MemoryCaps& caps, std::string_view device, std::uint64_t bytes) {
    const std::string name = lower_case(device);
    if (name.empty() || name == "auto")
        fail(ErrorCode::invalid_argument, "a memory cap needs the name of a device, not '", device, "'");
    if (!caps.emplace(name, bytes).second)
        fail(ErrorCode::invalid_argument, "'", device, "' is given two memory caps");
}

std::vector<Path> usual_plugin_paths(const Environment& environment) {
    std::vector<Path> paths;
    if (const Path data = user_folder(environment, "XDG_DATA_HOME", ".local/share"); !data.empty())
        paths.push_back(data / "plugins");
    if (!own_folder().empty()) paths.push_back(own_folder() / "backplane/plugins");
    return paths;
}

HostSettings resolve_settings(const RequestedSettings& caller, const Environment& environment) {
    RequestedSettings asked = caller;
    fill_in(asked, from_variables(environment));
    const RequestedSettings fallback = defaults(environment);
    const Path file = asked.settings_file.empty() ? fallback.settings_file : asked.settings_file;
    if (!file.empty()) fill_in(asked, from_file(file, environment));
    fill_in(asked, fallback);

    HostSettings settings{{}, {}, {}, *asked.log_level, *asked.isolation, asked.hang_limit_seconds};
    settings.cache_limit_bytes = checked_megabytes(static_cast<double>(*asked.cache_limit_mb)) * 1'000'000;
    settings.memory_caps = asked.memory_caps;
    for (const std::string& list : asked.deny)
        std::ranges::move(split_items(list, ','), std::back_inserter(settings.deny));
    if (!asked.cache_folder.empty()) settings.cache_folder = std::filesystem::absolute(asked.cache_folder);
    for (const Path& path : asked.plugin_paths) {
        if (!path.empty()) settings.plugin_paths.push_back(std::filesystem::absolute(path));
    }
    return settings;
}

}  // namespace backplane::core
