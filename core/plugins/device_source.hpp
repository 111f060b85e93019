#pragma once

#include <map>
#include <mutex>

#include <backplane/sdk/operator_library.hpp>

#include "plugins/loader.hpp"
#include "plugins/manifest.hpp"

namespace backplane::core {

/// A plugin or a built-in discovery, with the providers that are open. Any thread may use it.
class DeviceSource : public std::enable_shared_from_this<DeviceSource> {
public:
    struct Findings {
        std::vector<HardwareDevice> devices;  ///< With their ids.
        std::string problem;                  ///< Why there are none.
        std::optional<std::string> version;   ///< The library's own, if it agreed on an ABI version.
    };

    /// Without a `discovery`, it comes from the manifest's library.
    DeviceSource(Manifest manifest, Logger logger, std::shared_ptr<HardwareDiscovery> discovery = nullptr);

    [[nodiscard]] const Manifest& manifest() const { return manifest_; }
    /// The first call loads the plugin and discovers its devices.
    const Findings& findings();
    /// See `Registry::open`.
    std::shared_ptr<CustomHardwareProvider> open(std::uint32_t index);
    /// See `Registry::operators_of`.
    std::shared_ptr<OperatorLibrary> operators();

private:
    class SharedOperators;

    struct Opened {
        std::unique_ptr<CustomHardwareProvider> provider;
        std::size_t users = 0;
    };

    HardwareDiscovery& discovery();
    void discover(Findings& findings);
    CustomHardwareProvider* acquire(std::uint32_t index);
    void release(std::uint32_t index) noexcept;

    Manifest manifest_;
    Logger logger_;
    /// Held while the discovery is used, and while a provider starts or stops, so that a device is
    /// never open twice.
    std::mutex mutex_;
    LoadedPlugin plugin_;
    std::optional<OperatorList> operator_list_;
    std::optional<Findings> findings_;
    std::map<std::uint32_t, Opened> opened_;
};

}  // namespace backplane::core
