#include "api/handles.hpp"
#include "plugins/diagnosis.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

RuntimeSetup setup_from(const bp_runtime_options& options, Loan& log_context) {
    if (options.log_level < 0 || options.log_level > BP_LOG_OFF) {
        fail(ErrorCode::invalid_argument, "log level ", options.log_level, " is not known");
    }
    const std::vector<std::string> paths = from_c(options.plugin_paths);
    RequestedSettings requested{.plugin_paths = {paths.begin(), paths.end()},
                                .deny = from_c(options.denied),
                                .cache_folder = optional_text(options.cache_folder),
                                .settings_file = optional_text(options.settings_file)};
    if (options.log_level != 0) requested.log_level = static_cast<LogLevel>(options.log_level);
    if (options.isolation < 0 || options.isolation > BP_ISOLATION_FULL) {
        fail(ErrorCode::invalid_argument, "isolation number ", options.isolation, " is not known");
    }
    if (options.isolation != 0) requested.isolation = static_cast<Isolation>(options.isolation);
    if (options.hang_limit_seconds != 0)
        requested.hang_limit_seconds = checked_hang_limit(options.hang_limit_seconds);
    if (options.cache_limit_mb != 0) requested.cache_limit_mb = options.cache_limit_mb;
    if (options.no_cache != 0) requested.cache_limit_mb = 0;
    for (const bp_memory_cap& cap :
         required_array(options.memory_caps, options.memory_cap_count, "memory_caps"))
        add_memory_cap(requested.memory_caps, required_text(cap.device, "device"), cap.bytes);

    RuntimeSetup setup{.settings = resolve_settings(requested), .threads = options.threads};
    if (options.executor != nullptr) setup.executor = read_sized(options.executor);
    if (options.log != nullptr) {
        setup.log = [log = options.log, loan = log_context.share()](LogLevel level,
                                                                    std::string_view message) {
            log(loan->context(), static_cast<bp_log_level>(level), std::string(message).c_str());
        };
    }
    return setup;
}

Inventory inventory_of(Registry& registry) {
    Inventory inventory{.devices = registry.devices()};
    for (const PluginInfo& plugin : registry.plugins()) {
        inventory.plugins.push_back({plugin.name, plugin.version, plugin.description, plugin.path});
    }
    for (const UnavailablePlugin& missing : registry.unavailable()) {
        inventory.unavailable.push_back({missing.plugin, missing.reason});
    }
    for (std::vector<std::string>& ids : registry.twins()) inventory.twins.push_back({std::move(ids)});
    return inventory;
}

MemoryReport memory_report_of(const Device& device) {
    MemoryReport report{device.memory().info()};
    if (const MemoryBudget* budget = device.budget()) {
        report.cap_bytes = budget->cap();
        report.counted_bytes = budget->counted();
    }
    return report;
}

HardwareDevice resolve(const bp_runtime* runtime, const char* name) {
    return runtime_of(runtime)->registry().resolve(required_text(name, "name")).front();
}

}  // namespace

const char* bp_version() {
    return BACKPLANE_VERSION;
}

bp_code bp_runtime_create(const bp_runtime_options* options, bp_runtime** runtime, const bp_sink* error) {
    const bp_runtime_options given = read_sized(options);
    Loan log_context(given.log_context);
    return give_handle(runtime, error, [&] {
        auto made = std::make_shared<Runtime>(setup_from(given, log_context));
        if (given.hang_limit_seconds > 0 && made->settings().isolation == Isolation::none)
            made->logger().warning("a hang limit has no effect without isolation");
        return made;
    });
}

void bp_runtime_release(bp_runtime* runtime) {
    release_handle(runtime);
}

bp_code bp_runtime_threads(const bp_runtime* runtime, size_t* threads, const bp_sink* error) {
    return guarded(error, [&] { required(threads, "threads") = runtime_of(runtime)->executor().threads(); });
}

bp_code bp_runtime_inventory(const bp_runtime* runtime, const bp_record_writer* writer,
                             const bp_sink* error) {
    return give_record(writer, error, [&] { return inventory_of(runtime_of(runtime)->registry()); });
}

bp_code bp_runtime_resolve(const bp_runtime* runtime, const char* name, const bp_record_writer* writer,
                           const bp_sink* error) {
    return give_record(writer, error, [&] { return resolve(runtime, name); });
}

bp_code bp_runtime_cache_statistics(const bp_runtime* runtime, const bp_record_writer* writer,
                                    const bp_sink* error) {
    return give_record(writer, error, [&] { return runtime_of(runtime)->cache().statistics(); });
}

bp_code bp_runtime_clear_cache(bp_runtime* runtime, const bp_sink* error) {
    return guarded(error, [&] { runtime_of(runtime)->cache().clear(); });
}

bp_code bp_runtime_telemetry(const bp_runtime* runtime, const char* device, const bp_record_writer* writer,
                             const bp_sink* error) {
    return give_record(writer, error, [&] {
        Registry& registry = runtime_of(runtime)->registry();
        return registry.sensors_of(registry.find_in_any_state(required_text(device, "device")))();
    });
}

bp_code bp_runtime_diagnose(const bp_runtime* runtime, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] {
        return diagnose(runtime_of(runtime)->settings(), runtime_of(runtime)->registry());
    });
}

bp_code bp_device_open(const bp_runtime* runtime, const char* name, bp_device** device,
                       const bp_sink* error) {
    return give_handle(device, error, [&] { return runtime_of(runtime)->open(resolve(runtime, name)); });
}

void bp_device_release(bp_device* device) {
    release_handle(device);
}

bp_code bp_device_details(const bp_device* device, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return device_of(device)->details(); });
}

bp_code bp_device_statistics(const bp_device* device, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return device_of(device)->statistics(); });
}

bp_code bp_device_memory_info(const bp_device* device, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return memory_report_of(*device_of(device)); });
}

bp_code bp_device_settings(const bp_device* device, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error,
                       [&] { return DeviceSettings{device_of(device)->provider().settings()}; });
}

bp_code bp_device_set_setting(bp_device* device, const char* key, const char* value, const bp_sink* error) {
    return guarded(error, [&] {
        device_of(device)->provider().set_setting(required_text(key, "key"), required_text(value, "value"));
    });
}

bp_code bp_device_start_profile(bp_device* device, const char* session, const bp_sink* error) {
    return guarded(error, [&] { device_of(device)->profiler().start(required_text(session, "session")); });
}

bp_code bp_device_stop_profile(bp_device* device, const char* session, const bp_sink* error) {
    return guarded(error, [&] { device_of(device)->profiler().stop(required_text(session, "session")); });
}

bp_code bp_device_profile(const bp_device* device, const char* session, const bp_record_writer* writer,
                          const bp_sink* error) {
    return give_record(writer, error, [&] {
        return device_of(device)->profiler().summary(required_text(session, "session"));
    });
}

bp_code bp_device_reset_statistics(bp_device* device, const bp_sink* error) {
    return guarded(error, [&] { device_of(device)->reset_statistics(); });
}

bp_code bp_device_reset_profiles(bp_device* device, const bp_sink* error) {
    return guarded(error, [&] { device_of(device)->profiler().reset(); });
}
