#include "plugins/loader.hpp"

#include "plugins/library.hpp"
#include "plugins/proxies.hpp"

namespace backplane::core {

LoadedPlugin load_plugin(const std::filesystem::path& library, Logger logger) {
    const auto connection = std::make_shared<Connection>(load_plugin_library(library), std::move(logger));
    return {connection->name, connection->version, make_discovery_proxy(connection)};
}

}  // namespace backplane::core
