#include "plugins/device_source.hpp"

#include "plugins/library.hpp"
#include "plugins/proxies.hpp"

namespace backplane::core {

DeviceSource::DeviceSource(Manifest manifest, Logger logger, std::shared_ptr<HardwareDiscovery> discovery)
    : manifest_(std::move(manifest)), logger_(std::move(logger)), discovery_(std::move(discovery)) {}

const DeviceSource::Findings& DeviceSource::findings() {
    const std::scoped_lock lock(mutex_);
    if (findings_) return *findings_;
    Findings findings;
    StringSink problem;
    if (guarded(problem.sink(), [&] { discover(findings); }) != BP_OK) {
        findings.problem = problem.take();
        logger_.info(manifest_.name, ": unavailable: ", findings.problem);
    }
    return findings_.emplace(std::move(findings));
}

void DeviceSource::discover(Findings& findings) {
    if (!manifest_.problem.empty()) fail(ErrorCode::unavailable, manifest_.problem);
    if (!discovery_) {
        logger_.debug(manifest_.name, ": loading ", manifest_.library.string());
        const auto connection = std::make_shared<Connection>(load_plugin_library(manifest_.library), logger_);
        if (connection->name != manifest_.name) {
            fail(ErrorCode::unavailable, "its library '", manifest_.library.string(), "' is the plugin '",
                 connection->name, "'. Correct the name in '", manifest_.path.string(), "'.");
        }
        findings.version = connection->version;
        discovery_ = make_discovery_proxy(connection);
    }

    std::vector<HardwareDevice> devices = discovery_->discover_devices();
    if (devices.empty()) fail(ErrorCode::unavailable, "it found no device");
    std::ranges::sort(devices, {}, &HardwareDevice::index);
    if (const auto twin = std::ranges::adjacent_find(devices, {}, &HardwareDevice::index);
        twin != devices.end()) {
        fail(ErrorCode::internal, "it gave two devices the index ", twin->index);
    }
    for (HardwareDevice& device : devices) device.id = concatenate(manifest_.name, ':', device.index);
    findings.devices = std::move(devices);
}

std::shared_ptr<CustomHardwareProvider> DeviceSource::open(std::uint32_t index) {
    return {acquire(index),
            [self = shared_from_this(), index](CustomHardwareProvider*) { self->release(index); }};
}

CustomHardwareProvider* DeviceSource::acquire(std::uint32_t index) {
    const std::scoped_lock lock(mutex_);
    Opened& opened = opened_[index];
    if (opened.users == 0) {
        try {
            std::unique_ptr<CustomHardwareProvider> provider = discovery_->create_provider(index);
            provider->initialize();
            opened.provider = std::move(provider);
        } catch (const Error& error) {
            fail(error.code(), "device '", manifest_.name, ':', index, "' cannot start: ", error.what());
        }
    }
    ++opened.users;
    return opened.provider.get();
}

void DeviceSource::release(std::uint32_t index) noexcept {
    const std::scoped_lock lock(mutex_);
    Opened& opened = opened_.find(index)->second;
    if (--opened.users > 0) return;
    opened.provider->shutdown();
    opened.provider.reset();
}

}  // namespace backplane::core
