#pragma once

#include <map>
#include <mutex>

#include <backplane/api/diagnosis.hpp>
#include <backplane/isolation.hpp>
#include <backplane/sdk/operator_library.hpp>

#include "plugins/loader.hpp"
#include "plugins/meter.hpp"

namespace backplane::core {

/// Whether the provider says that it is not available, or cannot answer because its device is lost.
bool is_lost(const CustomHardwareProvider& provider);

/// A plugin or a built-in discovery, with the providers that are open. Any thread may use it.
class DeviceSource : public std::enable_shared_from_this<DeviceSource> {
public:
    struct Findings {
        std::vector<HardwareDevice> devices;  ///< With their ids.
        std::string problem;                  ///< Why there are none.
        std::optional<std::string> version;   ///< The library's own, if it agreed on an ABI version.
    };

    DeviceSource(Manifest manifest, Logger logger, Isolation isolation, ChildLoader load_in_child);
    /// For devices that are part of the host, and so never isolated.
    DeviceSource(Manifest manifest, Logger logger, std::shared_ptr<HardwareDiscovery> built_in);

    [[nodiscard]] const Manifest& manifest() const { return manifest_; }
    /// The version and the library file, as they were when the manifest was read.
    [[nodiscard]] const std::string& build() const { return build_; }
    [[nodiscard]] bool discovers_in_a_child() const { return isolation_ != Isolation::none; }
    [[nodiscard]] bool survives_fork() const;
    /// The first call loads the plugin and discovers its devices.
    const Findings& findings();
    /// See `Registry::open`.
    std::shared_ptr<CustomHardwareProvider> open(std::uint32_t index);
    /// See `Registry::open_compiler`.
    std::shared_ptr<CustomHardwareProvider> open_compiler(std::string_view architecture);
    /// See `Registry::operators_of`.
    std::shared_ptr<OperatorLibrary> operators();
    /// It does not fail: a figure that cannot be read is absent, with the reason.
    Telemetry telemetry(std::uint32_t index);
    /// Without its devices.
    PluginDiagnosis diagnose();

private:
    class SharedOperators;

    struct Opened {
        LoadedPlugin child;  ///< Under full isolation, each device has a process of its own.
        std::unique_ptr<CustomHardwareProvider> provider;
        std::size_t users = 0;
    };

    [[nodiscard]] LoadedPlugin load(std::optional<ChildPurpose> child) const;
    /// The one that stays. It is loaded when first needed, and again if it was lost.
    LoadedPlugin& resident();
    void discover(Findings& findings);
    void list_operators(const LoadedPlugin& plugin);
    /// Counts one more user. Releases the lock, which letting go of the result takes.
    std::shared_ptr<CustomHardwareProvider> share(std::shared_ptr<Opened> opened,
                                                  std::unique_lock<std::mutex>& lock);
    void retire_if_lost(std::uint32_t index);
    /// The one from which its provider must come.
    HardwareDiscovery& discovery_for(Opened& opened);
    /// One that has looked for its devices, and is no less isolated than the device.
    const std::shared_ptr<HardwareDiscovery>& discovery_to_watch(std::uint32_t index);
    void start(Opened& opened, std::uint32_t index);
    void release(Opened& opened) noexcept;

    Manifest manifest_;
    std::string build_;
    Logger logger_;
    Isolation isolation_ = Isolation::none;
    ChildLoader load_in_child_;
    /// Held while the discovery is used, and while a provider starts or stops, so that a device
    /// never has two providers unless the older is lost.
    std::mutex mutex_;
    LoadedPlugin resident_;
    bool has_resident_discovered_ = false;
    std::optional<OperatorList> operator_list_;
    std::optional<Error> listing_error_;  ///< Why its operators could not be listed.
    std::optional<Findings> findings_;
    std::map<std::uint32_t, std::shared_ptr<Opened>> opened_;
    LoadedPlugin watcher_;  ///< A child that reads the sensors of devices that are not open.
    /// Each with the discovery that gave its latest reading.
    std::map<std::uint32_t, std::pair<Meter, std::weak_ptr<HardwareDiscovery>>> meters_;
};

}  // namespace backplane::core
