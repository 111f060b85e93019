#pragma once

#include <filesystem>

#include <backplane/api/diagnosis.hpp>
#include <backplane/api/handle.hpp>
#include <backplane/api/profile_records.hpp>
#include <backplane/api/reports.hpp>
#include <backplane/c_options.hpp>
#include <backplane/isolation.hpp>
#include <backplane/log_level.hpp>

namespace backplane {

inline std::string version() {
    return bp_version();
}

/// What is left empty comes from BACKPLANE_* variables, then the settings file, then the defaults.
struct RuntimeOptions {
    std::vector<std::string> plugin_paths;
    std::vector<std::string> denied;
    std::filesystem::path settings_file;
    std::filesystem::path cache_folder;
    std::optional<LogLevel> log_level;
    std::function<void(LogLevel, std::string_view message)> log;  ///< What it throws is ignored.
    std::size_t threads = 0;
    const bp_executor* executor = nullptr;
    std::optional<Isolation> isolation;
    double hang_limit_seconds = 0;  ///< For one call into a child process.
    std::uint64_t cache_limit_mb = 0;
    bool no_cache = false;
    std::map<std::string, std::uint64_t> memory_caps;  ///< From a device's name to bytes.
};

class Device {
public:
    /// Takes over a handle.
    explicit Device(bp_device* handle) : handle_(handle, bp_device_release) {}
    [[nodiscard]] bp_device* get() const { return handle_.get(); }

    [[nodiscard]] HardwareDevice details() const {
        return receive_record<HardwareDevice>(bp_device_details, get());
    }
    [[nodiscard]] ProviderStats statistics() const {
        return receive_record<ProviderStats>(bp_device_statistics, get());
    }
    void reset_statistics() const { call_checked(bp_device_reset_statistics, get()); }
    [[nodiscard]] MemoryReport memory_info() const {
        return receive_record<MemoryReport>(bp_device_memory_info, get());
    }
    [[nodiscard]] Settings settings() const {
        return receive_record<DeviceSettings>(bp_device_settings, get()).settings;
    }
    void set_setting(const std::string& key, const std::string& value) const {
        call_checked(bp_device_set_setting, get(), key.c_str(), value.c_str());
    }

    void start_profile(const std::string& session) const {
        call_checked(bp_device_start_profile, get(), session.c_str());
    }
    void stop_profile(const std::string& session) const {
        call_checked(bp_device_stop_profile, get(), session.c_str());
    }
    [[nodiscard]] ProfileSummary profile(const std::string& session) const {
        return receive_record<ProfileSummary>(bp_device_profile, get(), session.c_str());
    }
    void reset_profiles() const { call_checked(bp_device_reset_profiles, get()); }

private:
    std::shared_ptr<bp_device> handle_;
};

enum class ProfileFormat : std::uint8_t { trace = BP_PROFILE_TRACE, html = BP_PROFILE_HTML };

class Runtime {
public:
    explicit Runtime(const RuntimeOptions& options = {}) : handle_(create(options), bp_runtime_release) {}
    [[nodiscard]] bp_runtime* get() const { return handle_.get(); }

    [[nodiscard]] std::size_t threads() const {
        return detail::receive<std::size_t>(bp_runtime_threads, get());
    }
    [[nodiscard]] Inventory inventory() const {
        return receive_record<Inventory>(bp_runtime_inventory, get());
    }
    /// The device that NAME, NAME:INDEX, a UUID, a PCI address or "auto" means. Throws if it is not
    /// available.
    [[nodiscard]] HardwareDevice resolve(const std::string& name) const {
        return receive_record<HardwareDevice>(bp_runtime_resolve, get(), name.c_str());
    }
    [[nodiscard]] Device open(const std::string& name) const {
        return Device(detail::receive<bp_device*>(bp_device_open, get(), name.c_str()));
    }

    [[nodiscard]] CacheStats cache_statistics() const {
        return receive_record<CacheStats>(bp_runtime_cache_statistics, get());
    }
    void clear_cache() const { call_checked(bp_runtime_clear_cache, get()); }

    [[nodiscard]] Telemetry telemetry(const std::string& device) const {
        return receive_record<Telemetry>(bp_runtime_telemetry, get(), device.c_str());
    }
    [[nodiscard]] Diagnosis diagnose() const { return receive_record<Diagnosis>(bp_runtime_diagnose, get()); }

    void start_profile(const std::string& session) const {
        call_checked(bp_runtime_start_profile, get(), session.c_str());
    }
    void stop_profile(const std::string& session) const {
        call_checked(bp_runtime_stop_profile, get(), session.c_str());
    }
    void reset_profile(const std::string& session) const {
        call_checked(bp_runtime_reset_profile, get(), session.c_str());
    }
    void reset_profiles() const { call_checked(bp_runtime_reset_profile, get(), nullptr); }
    [[nodiscard]] Profile profile(const std::string& session) const {
        return receive_record<Profile>(bp_runtime_profile, get(), session.c_str());
    }
    [[nodiscard]] std::string render_profile(const std::string& session, ProfileFormat format) const {
        StringSink text;
        call_checked(bp_runtime_render_profile, get(), session.c_str(),
                     static_cast<bp_profile_format>(format), text.sink());
        return text.take();
    }

private:
    using Log = decltype(RuntimeOptions::log);

    static void forward(void* log, bp_log_level level, const char* message) noexcept {
        guarded(nullptr, [&] { (*static_cast<Log*>(log))(static_cast<LogLevel>(level), message); });
    }

    static bp_runtime* create(const RuntimeOptions& options) {
        const std::vector<const char*> paths = COptions::pointers_to(options.plugin_paths);
        const std::vector<const char*> denied = COptions::pointers_to(options.denied);
        std::vector<bp_memory_cap> caps;
        caps.reserve(options.memory_caps.size());
        for (const auto& [device, bytes] : options.memory_caps) caps.push_back({device.c_str(), bytes});
        const bp_runtime_options given{
            .struct_size = sizeof(bp_runtime_options),
            .plugin_paths = {paths.data(), paths.size()},
            .denied = {denied.data(), denied.size()},
            .settings_file = options.settings_file.c_str(),
            .cache_folder = options.cache_folder.c_str(),
            .log_level = options.log_level ? static_cast<bp_log_level>(*options.log_level) : 0,
            .log = options.log ? forward : nullptr,
            .log_context = {new Log(options.log), [](void* log) { delete static_cast<Log*>(log); }},
            .threads = options.threads,
            .executor = options.executor,
            .isolation = options.isolation ? static_cast<bp_isolation>(*options.isolation) : 0,
            .hang_limit_seconds = options.hang_limit_seconds,
            .cache_limit_mb = options.cache_limit_mb,
            .no_cache = options.no_cache ? 1 : 0,
            .memory_caps = caps.data(),
            .memory_cap_count = caps.size()};
        return detail::receive<bp_runtime*>(bp_runtime_create, &given);
    }

    std::shared_ptr<bp_runtime> handle_;
};

}  // namespace backplane
