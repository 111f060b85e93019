#include "plugins/device_source.hpp"

namespace backplane::core {

/// Takes turns with the source's other users, since one thread at a time may use a discovery.
class DeviceSource::SharedOperators final : public OperatorLibrary {
public:
    explicit SharedOperators(std::shared_ptr<DeviceSource> source) : source_(std::move(source)) {}

    OperatorList list() override { return *source_->operator_list_; }

    Graph define(const Graph& call, std::int64_t version) override {
        const std::scoped_lock lock(source_->mutex_);
        OperatorLibrary* library = source_->discovery().operators();
        if (library == nullptr) fail(ErrorCode::not_found, "the plugin no longer has operators");
        return library->define(call, version);
    }

private:
    std::shared_ptr<DeviceSource> source_;
};

DeviceSource::DeviceSource(Manifest manifest, Logger logger, std::shared_ptr<HardwareDiscovery> discovery)
    : manifest_(std::move(manifest)),
      logger_(std::move(logger)),
      plugin_{.discovery = std::move(discovery)} {}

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

HardwareDiscovery& DeviceSource::discovery() {
    if (!manifest_.problem.empty()) fail(ErrorCode::unavailable, manifest_.problem);
    if (plugin_.discovery) return *plugin_.discovery;
    logger_.debug(manifest_.name, ": loading ", manifest_.library.string());
    LoadedPlugin plugin = load_plugin(manifest_.library, logger_);
    if (plugin.name != manifest_.name) {
        fail(ErrorCode::unavailable, "its library '", manifest_.library.string(), "' is the plugin '",
             plugin.name, "'. Correct the name in '", manifest_.path.string(), "'.");
    }
    plugin_ = std::move(plugin);
    return *plugin_.discovery;
}

void DeviceSource::discover(Findings& findings) {
    HardwareDiscovery& loaded = discovery();
    if (!manifest_.library.empty()) findings.version = plugin_.version;
    if (!manifest_.has_devices) return;

    std::vector<HardwareDevice> devices = loaded.discover_devices();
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

std::shared_ptr<OperatorLibrary> DeviceSource::operators() {
    const std::scoped_lock lock(mutex_);
    if (!operator_list_) {
        operator_list_.emplace();
        StringSink problem;
        const bp_code code = guarded(problem.sink(), [&] {
            if (OperatorLibrary* library = discovery().operators()) operator_list_ = library->list();
        });
        if (code != BP_OK) logger_.info(manifest_.name, ": gives no operators: ", problem.take());
    }
    if (operator_list_->operators.empty() && operator_list_->rules.empty()) return nullptr;
    return std::make_shared<SharedOperators>(shared_from_this());
}

CustomHardwareProvider* DeviceSource::acquire(std::uint32_t index) {
    const std::scoped_lock lock(mutex_);
    Opened& opened = opened_[index];
    if (opened.users == 0) {
        try {
            std::unique_ptr<CustomHardwareProvider> provider = discovery().create_provider(index);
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
