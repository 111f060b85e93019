#pragma once

#include <optional>
#include <string>

#include <backplane/plugin.h>

#include "support/log.hpp"

namespace backplane::core {

using Negotiate = decltype(&backplane_plugin_negotiate);

/// The host's side of a plugin that has agreed on a version. The tables are copies of the size that
/// this host knows, so an entry is null if the plugin is too old to have it. Required ones never are.
class Connection {
public:
    /// Throws if there is no common version, or the tables are incomplete.
    Connection(Negotiate negotiate, Logger logger);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection();

    /// Creates the plugin's discovery object, which may start its driver, if it has none yet.
    bp_discovery* discovery_handle();

    std::string name;
    std::string version;
    bp_discovery_table discovery{};
    bp_provider_table provider{};
    bp_kernel_table kernel{};
    std::optional<bp_memory_table> memory;
    std::optional<bp_streams_table> streams;
    std::optional<bp_profiling_table> profiling;
    std::optional<bp_serialization_table> serialization;
    std::optional<bp_targets_table> targets;
    std::optional<bp_operators_table> operators;

private:
    static std::int32_t is_logging(void* context, bp_log_level level);
    static void log(void* context, bp_log_level level, const char* message, std::size_t size);

    void copy_tables(const bp_plugin& plugin);

    Logger logger_;
    bp_host host_;
    std::optional<bp_discovery*> discovery_handle_;
};

}  // namespace backplane::core
