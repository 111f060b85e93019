#pragma once

#include <filesystem>

#include <backplane/options.hpp>

namespace backplane::cli {

/// Reads a JSON object of a device's options as `--option` would give them: a list as its items with commas
/// between, and an object as a list of KEY=VALUE.
Settings read_options_file(const std::filesystem::path& file);

}  // namespace backplane::cli
