#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace backplane::core {

/// What a plugin says about itself without being loaded.
struct Manifest {
    std::filesystem::path path;
    std::string name;  ///< Taken from the path if there is a problem.
    std::string version;
    std::string description;
    std::filesystem::path library;
    bool has_devices = true;     ///< False for a plugin that only gives operators and fusion rules.
    bool survives_fork = false;  ///< It has no driver and no threads, so a forked child may go on using it.
    bool exports = false;        ///< Its targets give files that run without Backplane.
    std::string problem;         ///< Why it could not be read; empty if it could.
};

/// Each place is a folder, whose *.json files are read in the order of their names, a manifest, or a
/// library that has its manifest beside it. A place or file that cannot be read gives a manifest with
/// a problem. A file that is reached twice is read once.
std::vector<Manifest> find_manifests(std::span<const std::filesystem::path> places);

}  // namespace backplane::core
