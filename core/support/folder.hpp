#pragma once

#include <filesystem>
#include <vector>

namespace backplane::core {

/// What a folder holds, in the order of the names. The standard library's iterator ends the process if it
/// runs out of memory.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder, std::error_code& error);

}  // namespace backplane::core
