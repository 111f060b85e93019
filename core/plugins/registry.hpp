#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <backplane/api/diagnosis.hpp>
#include <backplane/sdk/discovery.hpp>

#include "plugins/loader.hpp"
#include "plugins/roof_store.hpp"
#include "plugins/settings.hpp"

namespace backplane::core {

class DeviceSource;

struct PluginInfo {
    std::string name;
    std::string version;
    std::string description;
    std::string path;  ///< Of the library.
};

struct UnavailablePlugin {
    std::string plugin;
    std::string reason;
};

/// Devices that are part of the host. No plugin can take their name.
struct BuiltIn {
    std::string name;
    std::shared_ptr<HardwareDiscovery> discovery;
};

/// Whether devices of two plugins are one piece of hardware, as a GPU is that has drivers for two APIs.
bool is_same_hardware(const HardwareDevice& first, const HardwareDevice& second);

/// Knows the plugins and their devices. Any thread may call any method.
///
/// Creating it only reads manifests. A plugin is loaded, and asked for its devices, once, when an
/// answer first depends on it; its failure never affects another.
class Registry {
public:
    /// Settings that ask for isolation need `load_in_child`.
    Registry(const HostSettings& settings, Logger logger, const std::vector<BuiltIn>& built_ins = {},
             const ChildLoader& load_in_child = {});

    /// Of any status: the plugins' in search order, then the built-in ones. Denied ones are left out.
    std::vector<HardwareDevice> devices();
    /// The ids of those that are one piece of hardware, with the best first.
    std::vector<std::vector<std::string>> twins();
    /// The smallest that names the device or a twin of it.
    std::optional<std::uint64_t> memory_cap_of(const HardwareDevice& device);
    /// The plugins that could be loaded, whether or not they found a device.
    std::vector<PluginInfo> plugins();
    /// The plugins that should give a device but give none, or cannot be loaded, and why.
    std::vector<UnavailablePlugin> unavailable();
    std::vector<PluginDiagnosis> diagnose();
    /// Reads a device's sensors, and never fails. Any thread may call it, also once the registry is gone.
    std::function<Telemetry()> sensors_of(const HardwareDevice& device);
    [[nodiscard]] RoofStore& roofs() { return roofs_; }

    /// From the manifests alone, in search order. Those that are denied or unreadable are left out.
    [[nodiscard]] std::vector<std::string> plugin_names(bool only_without_devices) const;
    /// Null if the plugin has neither operators nor rules, is denied or cannot be loaded. It need not
    /// have a device. Any thread may use the result, which may outlive the registry. Throws if the
    /// plugin fails to list them.
    std::shared_ptr<OperatorLibrary> operators_of(std::string_view plugin);

    /// Changes whenever the plugin is built or installed anew.
    [[nodiscard]] std::string build_of(std::string_view plugin) const;
    /// Whether a forked child may go on using its devices.
    [[nodiscard]] bool survives_fork(std::string_view plugin) const;
    [[nodiscard]] bool exports(std::string_view plugin) const;

    /// The available device that NAME, NAME:INDEX, a UUID or a PCI address stands for. Otherwise
    /// throws `not_found` with the names there are, or `unavailable` with the reason.
    HardwareDevice find(std::string_view name);
    /// The same whatever its status is.
    HardwareDevice find_in_any_state(std::string_view name);
    /// What `auto` stands for, best first: available real hardware that is not known to have less
    /// memory than `needed_bytes`, or a smaller cap. May be empty. Those that have been measured are in the
    /// order of their speed.
    std::vector<HardwareDevice> automatic_order(std::uint64_t needed_bytes = 0);
    /// The devices of a priority list such as "a,b:1", each once. "auto", also as an item, and ""
    /// stand for `automatic_order`. Throws rather than return none.
    std::vector<HardwareDevice> resolve(std::string_view list, std::uint64_t needed_bytes = 0);

    /// The device's provider, initialised. All callers share it, and it shuts down after the last has
    /// let go, so hold it longer than its kernels, streams and buffers. It may outlive the registry.
    /// One that is lost is not shared any further.
    std::shared_ptr<CustomHardwareProvider> open(const HardwareDevice& device);
    /// The same from `HardwareDiscovery::create_compiler`, but for this caller alone. No device is looked
    /// for.
    std::shared_ptr<CustomHardwareProvider> open_compiler(std::string_view plugin,
                                                          std::string_view architecture);

private:
    using CappedDevices = std::vector<std::pair<HardwareDevice, std::uint64_t>>;

    /// Has the child processes look at the same time, so that several hung drivers cost one hang limit.
    void discover_in_children();
    /// Null if no plugin has this name.
    [[nodiscard]] DeviceSource* source_named(std::string_view name) const;
    /// Of any status, and denied ones too. `name` is in lower case.
    std::vector<HardwareDevice> devices_named(std::string_view name);
    CappedDevices find_capped_devices();
    [[nodiscard]] bool is_denied(const HardwareDevice& device) const;

    Logger logger_;
    std::atomic<bool> has_discovered_in_children_ = false;
    std::vector<std::string> deny_;
    MemoryCaps memory_caps_;
    RoofStore roofs_;
    std::mutex capped_devices_mutex_;
    std::optional<CappedDevices> capped_devices_;
    std::vector<std::shared_ptr<DeviceSource>> sources_;
};

}  // namespace backplane::core
