#include "runtime/runtime.hpp"

#include "interpreter/reference.hpp"
#include "isolation/isolation.hpp"
#include "plugins/device_source.hpp"
#include "plugins/names.hpp"
#include "runtime/processors.hpp"

namespace backplane::core {
namespace {

std::vector<BuiltIn> with_reference(std::vector<BuiltIn> built_ins) {
    built_ins.push_back({std::string(reference_plugin_name), make_reference_discovery()});
    return built_ins;
}

ChildLoader child_loader(const HostSettings& settings, const Logger& logger) {
    const isolation::ServerSettings server{isolation::installed_server(), settings.hang_limit_seconds,
                                           logger};
    return [server](const Manifest& manifest, ChildPurpose purpose) {
        return isolation::load_in_child(manifest, server, purpose);
    };
}

}  // namespace

Runtime::Runtime(const RuntimeSetup& setup)
    : settings_(setup.settings),
      logger_(setup.log ? Logger(setup.settings.log_level, setup.log) : Logger()),
      registry_(setup.settings, logger_, with_reference(setup.built_ins),
                child_loader(setup.settings, logger_)) {
    if (!setup.executor) {
        pool_.emplace(setup.threads != 0 ? setup.threads
                                         : std::min(usable_processors(), ThreadPool::most_threads));
    }
    executor_ = pool_ ? *pool_->executor() : *setup.executor;
    check_executor(executor_);
}

Runtime::Slot& Runtime::slot_of(const std::string& device) {
    const std::scoped_lock lock(mutex_);
    return slots_[device];
}

std::shared_ptr<Device> Runtime::open(const HardwareDevice& device) {
    Slot& slot = slot_of(device.id);
    const std::scoped_lock starting(slot.mutex);
    if (slot.device && is_lost(slot.device->provider())) slot.device.reset();
    if (slot.device) return slot.device;
    const auto started = std::make_shared<Device>(device, registry_.open(device), budget_of(device));
    started->sensors = registry_.sensors_of(device);
    started->zero_energy();
    started->host_log = profiler_.host();
    if (!registry_.survives_fork(plugin_part(device.id))) {
        started->starter.emplace();
        const std::scoped_lock lock(mutex_);
        if (!fragile_device_) fragile_device_.emplace(device.id, ProcessMark());
    }
    profiler_.attach(started);
    return slot.device = started;
}

void Runtime::find_roof(const HardwareDevice& device, DeviceProfile& profile) {
    const std::optional<Roof> roof = registry_.roofs().find(device);
    if (!roof) {
        profile.unknown["roof"] = "it has not been measured. 'backplane devices --measure' does that";
    } else if (roof->threads.value_or(executor_.threads) != executor_.threads) {
        profile.unknown["roof"] =
            concatenate("it was measured with --threads ", *roof->threads, ", not ", executor_.threads);
    } else {
        profile.roof = roof;
    }
}

bool Runtime::has_opened(const Device& device) {
    Slot& slot = slot_of(device.id());
    const std::scoped_lock lock(slot.mutex);
    return slot.device.get() == &device;
}

void Runtime::expect_same_process() {
    if (!maker_.is_inherited()) return;
    const std::scoped_lock lock(mutex_);
    if (fragile_device_) fragile_device_->second.expect_same_process(fragile_device_->first);
}

std::shared_ptr<MemoryBudget> Runtime::budget_of(const HardwareDevice& device) {
    const std::optional<std::uint64_t> cap = registry_.memory_cap_of(device);
    if (!cap) return nullptr;
    const std::scoped_lock lock(mutex_);
    for (const auto& [owner, budget] : budgets_) {
        if (owner.id == device.id || is_same_hardware(owner, device)) return budget;
    }
    return budgets_.emplace_back(device, std::make_shared<MemoryBudget>(device.id, *cap)).second;
}

std::unique_ptr<Registry> Runtime::registry_at(const std::filesystem::path& path) const {
    HostSettings narrowed = settings_;
    narrowed.plugin_paths = {std::filesystem::absolute(path)};
    return std::make_unique<Registry>(narrowed, Logger(), std::vector<BuiltIn>(),
                                      child_loader(narrowed, logger_));
}

}  // namespace backplane::core
