#include "plugins/diagnosis.hpp"

#include <unistd.h>

namespace backplane::core {
namespace {

Lookup look_for_plugins(const HostSettings& settings, bool has_found_any) {
    Lookup lookup{.what = "plugins"};
    std::vector<std::filesystem::path> places = settings.plugin_paths;
    std::ranges::copy_if(usual_plugin_paths(), std::back_inserter(places), [&](const auto& usual) {
        return std::ranges::count(settings.plugin_paths, usual) == 0;
    });
    for (const std::filesystem::path& place : places) {
        std::error_code ignored;
        lookup.places.push_back(place.string() +
                                (std::filesystem::exists(place, ignored) ? "" : " (missing)"));
    }
    if (has_found_any) {
        lookup.found = "their manifests";
    } else {
        lookup.problem = "no place has a manifest";
        lookup.advice = "Install Backplane again, or name the plugins' folder in BACKPLANE_PLUGIN_PATH";
    }
    return lookup;
}

Lookup look_for_cache(const std::filesystem::path& folder) {
    Lookup lookup{.what = "the cache folder", .optional = true};
    std::filesystem::path existing = folder;
    for (std::error_code ignored;
         existing.has_relative_path() && !std::filesystem::exists(existing, ignored);)
        existing = existing.parent_path();
    if (!folder.empty()) lookup.places = {folder.string()};
    if (access((existing / ".").c_str(), W_OK) == 0 && !folder.empty()) {
        lookup.found = folder.string();
    } else {
        lookup.problem = folder.empty()
                             ? "there is no home folder"
                             : concatenate(existing.string(), ": ", std::generic_category().message(errno));
        lookup.advice =
            "Name a folder that can be written in BACKPLANE_CACHE_DIR, or each process compiles anew";
    }
    return lookup;
}

}  // namespace

Diagnosis diagnose(const HostSettings& settings, Registry& registry) {
    Diagnosis diagnosis{.plugins = registry.diagnose()};
    const bool has_manifests = std::ranges::any_of(
        diagnosis.plugins, [](const PluginDiagnosis& plugin) { return !plugin.lookups.empty(); });
    diagnosis.lookups = {look_for_plugins(settings, has_manifests), look_for_cache(settings.cache_folder)};
    return diagnosis;
}

}  // namespace backplane::core
