#include "plugins/manifest.hpp"

#include <algorithm>
#include <set>

#include <backplane/error.hpp>

#include "plugins/json_file.hpp"
#include "plugins/names.hpp"
#include "support/folder.hpp"
#include "support/shortage.hpp"

namespace backplane::core {
namespace {

using Path = std::filesystem::path;

Manifest unreadable(const Path& path, std::string problem) {
    constexpr std::string_view prefix = "backplane_";
    std::string name = path.extension() == ".json" ? path.stem().string() : path.string();
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
    return {.path = path, .name = std::move(name), .problem = std::move(problem)};
}

/// Keys that this version does not know are ignored, since the plugin may be newer.
Manifest read_manifest(const Path& path) try {
    const JsonFile file("manifest", path);
    const auto required = [&](const char* key) {
        std::string value = file.text(key);
        if (value.empty())
            file.reject(concatenate("'", key, "' is missing. It needs name, version and library.",
                                    file.hint_at(key)));
        return value;
    };
    Manifest manifest{.path = path,
                      .name = required("name"),
                      .version = required("version"),
                      .description = file.text("description"),
                      .library = path.parent_path() / required("library"),
                      .has_devices = file.flag("devices").value_or(true),
                      .survives_fork = file.flag("survives_fork").value_or(false),
                      .exports = file.flag("exports").value_or(false)};
    if (!is_plugin_name(manifest.name)) {
        file.reject(concatenate("'", manifest.name,
                                "' cannot be a plugin's name. Use a lower-case letter, then ",
                                "such letters, digits and underscores, and not 'auto'."));
    }
    return manifest;
} catch (const Error& error) {
    if (is_short_of_descriptors(error)) throw;
    return unreadable(path, error.what());
}

std::vector<Path> manifest_files(const Path& place) {
    const auto is_manifest = [](const Path& file) {
        return lower_case(file.extension().string()) == ".json";
    };
    if (std::filesystem::is_regular_file(place))
        return {is_manifest(place) ? place : Path(place).replace_extension(".json")};
    std::error_code error;
    const std::vector<Path> held = list_folder(place, error);
    if (error) throw std::filesystem::filesystem_error("cannot list", place, error);
    std::vector<Path> files;
    for (const Path& file : held) {
        // Editors and archivers leave hidden companions such as "._name.json".
        if (is_manifest(file) && !file.filename().string().starts_with('.')) files.push_back(file);
    }
    return files;
}

}  // namespace

std::vector<Manifest> find_manifests(std::span<const Path> places) {
    std::vector<Manifest> manifests;
    std::set<Path> seen;
    for (const Path& place : places) {
        try {
            for (const Path& file : manifest_files(place)) {
                // A manifest may be a link; its library is relative to the file itself.
                std::error_code error;
                const Path target = std::filesystem::canonical(file, error);
                const Path& path = error ? file : target;
                if (seen.insert(path).second) manifests.push_back(read_manifest(path));
            }
        } catch (const std::filesystem::filesystem_error& error) {
            const std::string problem = concatenate("the plugin path '", place.string(),
                                                    "' cannot be searched: ", error.code().message());
            if (is_short_of_descriptors(error)) fail(ErrorCode::io_failed, problem);
            manifests.push_back(unreadable(place, problem));
        }
    }
    return manifests;
}

}  // namespace backplane::core
