#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace backplane::core {

/// The tightest CPU quota of this process's cgroup (v1 or v2) and its ancestors, rounded up to whole
/// processors. `root` is the folder that holds proc/ and sys/.
std::optional<std::size_t> cgroup_processor_limit(const std::filesystem::path& root);

/// How many threads can run at once, given the affinity mask and the cgroup quota. At least 1.
std::size_t usable_processors(const std::filesystem::path& root = "/");

}  // namespace backplane::core
