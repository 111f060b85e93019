#pragma once

#include "plugins/loader.hpp"

namespace backplane::core::isolation {

struct ServerSettings {
    std::filesystem::path program;
    std::optional<double> hang_limit_seconds;  ///< If absent, each kind of call has its default.
    Logger logger;
};

/// Where the kernel server is, beside the library that holds this code.
std::filesystem::path installed_server();

/// Loads a plugin in a new kernel server, which can open one device and lasts as long as anything from it.
/// If it crashes, hangs or reports its device lost, it is ended, and all calls throw `device_lost`.
LoadedPlugin load_in_child(const Manifest& manifest, const ServerSettings& settings,
                           ChildPurpose purpose = ChildPurpose::working);

/// Whether this is the shared memory of an isolated device that computes in ordinary memory.
bool is_host_memory_of_a_child(const DeviceMemory& memory);

}  // namespace backplane::core::isolation
