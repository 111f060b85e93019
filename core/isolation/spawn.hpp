#pragma once

#include <filesystem>

#include "isolation/system_call.hpp"

namespace backplane::core::isolation {

struct Spawned {
    pid_t id = 0;
    Descriptor socket;
    Descriptor handle;  ///< A pidfd, which never comes to mean another process. None on older systems.
};

/// Starts a kernel server with nothing of this process's but its environment and its standard error.
/// `title` is its one argument, for people who list processes.
Spawned spawn_server(const std::filesystem::path& program, std::string title, const Descriptor& heap);

}  // namespace backplane::core::isolation
