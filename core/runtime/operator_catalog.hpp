#pragma once

#include <mutex>

#include "partition/fusion_rules.hpp"
#include "plugins/registry.hpp"

namespace backplane::core {

/// The custom operators and fusion rules of the program and of the plugins. Any thread may call any method.
class OperatorCatalog {
public:
    OperatorCatalog(Registry& registry, Logger logger) : registry_(registry), logger_(std::move(logger)) {}

    /// For the program's own. Throws if one of its names or patterns is malformed.
    void add(std::shared_ptr<OperatorLibrary> library);

    /// The program's definition, or else that of the first plugin in search order that has one.
    std::optional<OperatorSource> find(const std::string& name);

    /// The program's rules, then those of these plugins, then those of the plugins without devices.
    std::vector<ActiveRule> rules_for(std::vector<std::string> plugins);

private:
    struct Entry {
        OperatorSource source;
        OperatorList list;
    };
    using Entries = std::vector<std::shared_ptr<const Entry>>;

    Entries of_program();
    /// Loads the plugin the first time. One that cannot be used has an empty list.
    std::shared_ptr<const Entry> of_plugin(const std::string& plugin);

    Registry& registry_;
    Logger logger_;
    std::mutex mutex_;
    Entries program_;
    std::map<std::string, std::shared_ptr<const Entry>> plugins_;
};

}  // namespace backplane::core
