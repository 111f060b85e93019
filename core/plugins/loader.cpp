#include "plugins/loader.hpp"

#include <map>
#include <mutex>

#include "plugins/library.hpp"
#include "plugins/proxies.hpp"

namespace backplane::core {

LoadedPlugin load_plugin(const std::filesystem::path& library, Logger logger) {
    const auto connection = std::make_shared<Connection>(load_plugin_library(library), std::move(logger));
    return {connection->name, connection->version, make_discovery_proxy(connection)};
}

ProcessMark first_user_of(const std::filesystem::path& library) {
    static std::mutex mutex;
    static auto& users = *new std::map<std::filesystem::path, ProcessMark>();  // Outlives callers' statics.
    const std::scoped_lock lock(mutex);
    return users[library];
}

}  // namespace backplane::core
