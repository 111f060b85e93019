#pragma once

#include <cstdint>

#include <backplane/error.hpp>
#include <backplane/log_level.hpp>
#include <backplane/plugin.h>

namespace backplane {

/// The host that loaded a plugin. A `HardwareDiscovery` that has a constructor from it may keep
/// copies, and hand them to its providers. Any thread may use them.
class Host {
public:
    explicit Host(const bp_host& table) : table_(&table) {}

    /// Streams `parts` into one message of the host's log, if that keeps this level.
    template <typename... Parts>
    void log(LogLevel level, const Parts&... parts) const {
        if (table_->is_logging(table_->context, static_cast<bp_log_level>(level)) == 0) return;
        const std::string message = concatenate(parts...);
        table_->log(table_->context, static_cast<bp_log_level>(level), message.data(), message.size());
    }

    /// Null if the host does not have this version of the extension.
    template <typename Table>
    [[nodiscard]] const Table* find_extension(const char* name, std::uint32_t version) const {
        return static_cast<const Table*>(table_->find_extension(table_->context, name, version));
    }

private:
    const bp_host* table_;
};

}  // namespace backplane
