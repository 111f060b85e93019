#include "plugins/connection.hpp"

#include <backplane/boundary.hpp>

#include "export/extension.hpp"

namespace backplane::core {
namespace {

constexpr std::uint32_t oldest_abi_version = 1;

[[noreturn]] void refuse_version(std::string_view detail) {
    fail(ErrorCode::incompatible_version,
         "it has no ABI version in common with this Backplane, whose newest is ", BP_PLUGIN_ABI_VERSION, " (",
         detail, "). Use a plugin that was built for this Backplane.");
}

template <typename... Entries>
void require(std::string_view table, std::string_view names, Entries... entries) {
    if (((entries != nullptr) && ...)) return;
    fail(ErrorCode::invalid_argument, "its ", table, " table lacks a required entry (", names,
         "). Report this to the plugin's authors.");
}

template <typename Table>
std::optional<Table> optional_table(const void* theirs) {
    if (theirs == nullptr) return std::nullopt;
    return read_sized(static_cast<const Table*>(theirs));
}

}  // namespace

Connection::Connection(Negotiate negotiate, Logger logger)
    : logger_(std::move(logger)),
      host_{sizeof(bp_host),
            oldest_abi_version,
            BP_PLUGIN_ABI_VERSION,
            this,
            is_logging,
            log,
            exporting::find_onnx_extension} {
    const bp_plugin* offered = nullptr;
    try {
        call_checked(negotiate, &host_, &offered);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::incompatible_version) refuse_version(error.what());
        throw;
    }
    const bp_plugin plugin = read_sized(offered);
    if (plugin.abi_version < oldest_abi_version || plugin.abi_version > BP_PLUGIN_ABI_VERSION) {
        refuse_version(concatenate("the plugin answered with version ", plugin.abi_version));
    }
    copy_tables(plugin);
}

Connection::~Connection() {
    if (discovery_handle_ && discovery.destroy != nullptr) discovery.destroy(*discovery_handle_);
}

void Connection::copy_tables(const bp_plugin& plugin) {
    require("plugin", "name, version", plugin.name, plugin.version);
    name = plugin.name;
    version = plugin.version;

    const auto extension = [&](const char* wanted, std::uint32_t wanted_version) {
        return plugin.find_extension != nullptr ? plugin.find_extension(wanted, wanted_version) : nullptr;
    };
    discovery = read_sized(plugin.discovery);
    provider = read_sized(plugin.provider);
    kernel = read_sized(plugin.kernel);
    memory = optional_table<bp_memory_table>(plugin.memory);
    streams = optional_table<bp_streams_table>(extension(BP_STREAMS_EXTENSION, BP_STREAMS_VERSION));
    profiling = optional_table<bp_profiling_table>(extension(BP_PROFILING_EXTENSION, BP_PROFILING_VERSION));
    serialization = optional_table<bp_serialization_table>(
        extension(BP_SERIALIZATION_EXTENSION, BP_SERIALIZATION_VERSION));
    targets = optional_table<bp_targets_table>(extension(BP_TARGETS_EXTENSION, BP_TARGETS_VERSION));
    operators = optional_table<bp_operators_table>(extension(BP_OPERATORS_EXTENSION, BP_OPERATORS_VERSION));

    require("discovery", "discover_devices, create_provider", discovery.discover_devices,
            discovery.create_provider);
    require("provider", "supports, compile", provider.supports, provider.compile);
    require("kernel", "execute", kernel.execute);
    if (memory) {
        require("memory", "allocate, free, copy_to_device, copy_from_device", memory->allocate, memory->free,
                memory->copy_to_device, memory->copy_from_device);
    }
    if (streams) {
        require("streams", "create, destroy, record, destroy_event, is_done, wait", streams->create,
                streams->destroy, streams->record, streams->destroy_event, streams->is_done, streams->wait);
    }
    if (profiling) {
        require("profiling", "start, stop, summary, reset", profiling->start, profiling->stop,
                profiling->summary, profiling->reset);
    }
    if (serialization) {
        require("serialization", "serialize, deserialize", serialization->serialize,
                serialization->deserialize);
    }
    if (targets) require("targets", "create_compiler", targets->create_compiler);
    if (operators) require("operators", "list", operators->list);
}

bp_discovery* Connection::discovery_handle() {
    if (!discovery_handle_) {
        bp_discovery* handle = nullptr;
        if (discovery.create != nullptr) call_checked(discovery.create, &host_, &handle);
        discovery_handle_ = handle;
    }
    return *discovery_handle_;
}

std::int32_t Connection::is_logging(void* context, bp_log_level level) {
    return static_cast<Connection*>(context)->logger_.is_enabled(static_cast<LogLevel>(level)) ? 1 : 0;
}

void Connection::log(void* context, bp_log_level level, const char* message, std::size_t size) {
    const auto& self = *static_cast<Connection*>(context);
    guarded(nullptr, [&] {
        self.logger_.log(static_cast<LogLevel>(level), self.name, ": ", std::string_view(message, size));
    });
}

}  // namespace backplane::core
