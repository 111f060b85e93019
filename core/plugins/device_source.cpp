#include "plugins/device_source.hpp"

#include "support/shortage.hpp"

namespace backplane::core {
namespace {

std::string build_of(const Manifest& manifest) {
    std::error_code ignored;
    return concatenate(
        manifest.version, ' ', std::filesystem::file_size(manifest.library, ignored), ' ',
        std::filesystem::last_write_time(manifest.library, ignored).time_since_epoch().count());
}

}  // namespace

bool is_lost(const CustomHardwareProvider& provider) try {
    return !provider.is_available();
} catch (const Error& error) {
    return error.code() == ErrorCode::device_lost;
}

/// Takes turns with the source's other users, since one thread at a time may use a discovery.
class DeviceSource::SharedOperators final : public OperatorLibrary {
public:
    explicit SharedOperators(std::shared_ptr<DeviceSource> source) : source_(std::move(source)) {}

    OperatorList list() override { return *source_->operator_list_; }

    Graph define(const Graph& call, std::int64_t version) override {
        const std::scoped_lock lock(source_->mutex_);
        OperatorLibrary* library = source_->resident().discovery->operators();
        if (library == nullptr) fail(ErrorCode::not_found, "the plugin no longer has operators");
        return library->define(call, version);
    }

private:
    std::shared_ptr<DeviceSource> source_;
};

DeviceSource::DeviceSource(Manifest manifest, Logger logger, Isolation isolation, ChildLoader load_in_child)
    : manifest_(std::move(manifest)),
      build_(build_of(manifest_)),
      logger_(std::move(logger)),
      isolation_(isolation),
      load_in_child_(std::move(load_in_child)) {}

DeviceSource::DeviceSource(Manifest manifest, Logger logger, std::shared_ptr<HardwareDiscovery> built_in)
    : manifest_(std::move(manifest)),
      logger_(std::move(logger)),
      resident_{.discovery = std::move(built_in)} {}

const DeviceSource::Findings& DeviceSource::findings() {
    const std::scoped_lock lock(mutex_);
    if (findings_) return *findings_;
    Findings findings;
    try {
        discover(findings);
    } catch (const std::runtime_error& error) {
        if (is_short_of_descriptors(error)) throw;
        findings.problem = error.what();
        logger_.info(manifest_.name, ": unavailable: ", findings.problem);
    }
    return findings_.emplace(std::move(findings));
}

LoadedPlugin DeviceSource::load(std::optional<ChildPurpose> child) const {
    const bool in_a_child = child.has_value();
    logger_.debug(manifest_.name, ": loading ", manifest_.library.string(),
                  in_a_child ? " in a child process" : "");
    if (!in_a_child && !survives_fork()) first_user_of(manifest_.library).expect_same_process(manifest_.name);
    LoadedPlugin plugin =
        in_a_child ? load_in_child_(manifest_, *child) : load_plugin(manifest_.library, logger_);
    if (plugin.name != manifest_.name) {
        fail(ErrorCode::unavailable, "its library '", manifest_.library.string(), "' is the plugin '",
             plugin.name, "'. Correct the name in '", manifest_.path.string(), "'.");
    }
    return plugin;
}

bool DeviceSource::survives_fork() const {
    return isolation_ != Isolation::full &&
           (manifest_.survives_fork || !manifest_.has_devices || manifest_.library.empty());
}

LoadedPlugin& DeviceSource::resident() {
    if (resident_.discovery && !survives_fork()) resident_.loader.expect_same_process(manifest_.name);
    if (!resident_.discovery || resident_.is_lost())
        resident_ = load(isolation_ == Isolation::full ? std::optional(ChildPurpose::working) : std::nullopt);
    return resident_;
}

void DeviceSource::discover(Findings& findings) {
    if (!manifest_.problem.empty()) fail(ErrorCode::unavailable, manifest_.problem);
    // A child that only looks ends here, so it is asked all that may be needed later.
    const LoadedPlugin plugin = discovers_in_a_child() ? load(ChildPurpose::looking) : resident();
    if (!manifest_.library.empty()) findings.version = plugin.version;
    if (discovers_in_a_child()) list_operators(plugin);
    if (!manifest_.has_devices) return;

    std::vector<HardwareDevice> devices = plugin.discovery->discover_devices();
    has_resident_discovered_ = !discovers_in_a_child();
    if (devices.empty()) fail(ErrorCode::unavailable, "it found no device");
    std::ranges::sort(devices, {}, &HardwareDevice::index);
    if (const auto twin = std::ranges::adjacent_find(devices, {}, &HardwareDevice::index);
        twin != devices.end()) {
        fail(ErrorCode::internal, "it gave two devices the index ", twin->index);
    }
    for (HardwareDevice& device : devices) device.id = concatenate(manifest_.name, ':', device.index);
    findings.devices = std::move(devices);
}

void DeviceSource::list_operators(const LoadedPlugin& plugin) {
    try {
        if (OperatorLibrary* library = plugin.discovery->operators()) operator_list_ = library->list();
    } catch (const Error& error) {
        if (plugin.is_lost()) throw;
        listing_error_ = error;
    }
}

std::shared_ptr<OperatorLibrary> DeviceSource::operators() {
    if (!manifest_.problem.empty()) return nullptr;
    if (discovers_in_a_child()) findings();
    const std::scoped_lock lock(mutex_);
    if (!operator_list_ && !discovers_in_a_child()) {
        try {
            list_operators(resident());
        } catch (const std::runtime_error& error) {
            if (is_short_of_descriptors(error)) throw;
            // Why a plugin cannot be loaded is for its findings to say.
            logger_.debug(manifest_.name, ": no operators: ", error.what());
        }
    }
    if (!operator_list_) operator_list_.emplace();
    if (listing_error_) throw Error(*listing_error_);
    if (operator_list_->operators.empty() && operator_list_->rules.empty()) return nullptr;
    return std::make_shared<SharedOperators>(shared_from_this());
}

std::shared_ptr<CustomHardwareProvider> DeviceSource::open(std::uint32_t index) {
    retire_if_lost(index);
    std::unique_lock lock(mutex_);
    std::shared_ptr<Opened>& latest = opened_[index];
    if (!latest || latest->users == 0) {
        auto fresh = std::make_shared<Opened>();
        start(*fresh, index);
        latest = std::move(fresh);
    }
    return share(latest, lock);
}

std::shared_ptr<CustomHardwareProvider> DeviceSource::open_compiler(std::string_view architecture) try {
    if (!manifest_.problem.empty()) fail(ErrorCode::unavailable, manifest_.problem);
    std::unique_lock lock(mutex_);
    auto opened = std::make_shared<Opened>();
    opened->provider = discovery_for(*opened).create_compiler(architecture);
    opened->provider->initialize();
    return share(std::move(opened), lock);
} catch (const Error& error) {
    fail(error.code(), "cannot compile for '", manifest_.name, ':', architecture, "': ", error.what());
}

std::shared_ptr<CustomHardwareProvider> DeviceSource::share(std::shared_ptr<Opened> opened,
                                                            std::unique_lock<std::mutex>& lock) {
    ++opened->users;
    lock.unlock();
    CustomHardwareProvider* provider = opened->provider.get();
    return {provider, [self = shared_from_this(), opened = std::move(opened)](CustomHardwareProvider*) {
                self->release(*opened);
            }};
}

void DeviceSource::retire_if_lost(std::uint32_t index) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Opened> latest = opened_[index];
    if (!latest || latest->users == 0) return;
    // It is asked without the lock, so that a device that hangs does not hold up the plugin's others.
    const std::shared_ptr<CustomHardwareProvider> provider = share(latest, lock);
    if (!is_lost(*provider)) return;
    const std::scoped_lock retiring(mutex_);
    if (opened_[index] == latest) opened_[index].reset();
}

HardwareDiscovery& DeviceSource::discovery_for(Opened& opened) {
    if (isolation_ != Isolation::full) return *resident().discovery;
    opened.child = load(ChildPurpose::working);
    return *opened.child.discovery;
}

const std::shared_ptr<HardwareDiscovery>& DeviceSource::discovery_to_watch(std::uint32_t index) {
    const auto opened = opened_.find(index);
    if (opened != opened_.end() && opened->second && opened->second->users > 0) {
        const LoadedPlugin& child = opened->second->child;
        return child.discovery ? child.discovery : resident().discovery;
    }
    if (!discovers_in_a_child()) return resident().discovery;
    if (!watcher_.discovery || watcher_.is_lost()) {
        LoadedPlugin fresh = load(ChildPurpose::working);
        fresh.discovery->discover_devices();
        watcher_ = std::move(fresh);
    }
    watcher_.loader.expect_same_process(manifest_.name);
    return watcher_.discovery;
}

Telemetry DeviceSource::telemetry(std::uint32_t index) try {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<HardwareDiscovery>& discovery = discovery_to_watch(index);
    auto& [meter, source] = meters_[index];
    if (std::exchange(source, discovery).lock() != discovery) meter.change_source();
    Telemetry reading = discovery->telemetry(index);
    return meter.complete(std::move(reading), Meter::Clock::now());
} catch (const Error& error) {
    return no_telemetry(error.what());
}

PluginDiagnosis DeviceSource::diagnose() {
    const Findings& found = findings();
    PluginDiagnosis diagnosis{.name = manifest_.name, .problem = found.problem};
    if (manifest_.path.empty()) return diagnosis;
    const auto add_file = [&](const char* what, const std::filesystem::path& file, bool is_usable) {
        diagnosis.lookups.push_back(
            {what, {file.string()}, is_usable ? file.string() : "", is_usable ? "" : found.problem});
        return is_usable;
    };
    // A plugin on the deny list has a manifest that could be read, and is not loaded.
    if (!add_file("its manifest", manifest_.path, !manifest_.library.empty()) || !manifest_.problem.empty() ||
        !add_file("its library", manifest_.library, found.version.has_value()))
        return diagnosis;
    try {
        const std::scoped_lock lock(mutex_);
        const LoadedPlugin plugin = discovers_in_a_child() ? load(ChildPurpose::looking) : resident();
        std::ranges::move(plugin.discovery->diagnose(), std::back_inserter(diagnosis.lookups));
    } catch (const Error& error) {
        diagnosis.lookups.push_back({.what = "what it needs",
                                     .problem = error.what(),
                                     .advice = "Report this to the plugin's authors"});
    }
    return diagnosis;
}

void DeviceSource::start(Opened& opened, std::uint32_t index) try {
    const bool is_isolated = isolation_ == Isolation::full;
    HardwareDiscovery& discovery = discovery_for(opened);
    // A plugin may count on having looked for its devices itself.
    if (is_isolated || !has_resident_discovered_) discovery.discover_devices();
    has_resident_discovered_ = !is_isolated;
    opened.provider = discovery.create_provider(index);
    opened.provider->initialize();
} catch (const Error& error) {
    fail(error.code(), "device '", manifest_.name, ':', index, "' cannot start: ", error.what());
}

void DeviceSource::release(Opened& opened) noexcept {
    const std::scoped_lock lock(mutex_);
    if (--opened.users > 0) return;
    opened.provider->shutdown();
    opened.provider.reset();
    opened.child = {};
}

}  // namespace backplane::core
