#pragma once

#include <filesystem>

#include "plugins/connection.hpp"

namespace backplane::core {

/// Loads a plugin's library, with its symbols kept to itself, and returns its one function. The
/// library is never unloaded, since drivers leave threads and exit handlers behind.
Negotiate load_plugin_library(const std::filesystem::path& path);

/// The folder of the library or program that holds this code; empty if it cannot be told.
std::filesystem::path own_folder();

}  // namespace backplane::core
