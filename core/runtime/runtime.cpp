#include "runtime/runtime.hpp"

#include "interpreter/reference.hpp"
#include "isolation/isolation.hpp"
#include "plugins/device_source.hpp"
#include "runtime/processors.hpp"

namespace backplane::core {
namespace {

std::vector<BuiltIn> with_reference(std::vector<BuiltIn> built_ins) {
    built_ins.push_back({std::string(reference_plugin_name), make_reference_discovery()});
    return built_ins;
}

ChildLoader child_loader(const HostSettings& settings, const Logger& logger) {
    const isolation::ServerSettings server{isolation::installed_server(), settings.time_limit_seconds,
                                           logger};
    return [server](const Manifest& manifest) { return isolation::load_in_child(manifest, server); };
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
    if (executor_.threads == 0 || executor_.parallel_for == nullptr) {
        fail(ErrorCode::invalid_argument, "an executor needs a `parallel_for` and at least one thread");
    }
}

std::shared_ptr<Device> Runtime::open(const HardwareDevice& device) {
    std::unique_lock finding(mutex_);
    Slot& slot = slots_[device.id];
    finding.unlock();
    const std::scoped_lock starting(slot.mutex);
    if (slot.device && is_lost(slot.device->provider())) slot.device.reset();
    if (!slot.device)
        slot.device = std::make_shared<Device>(device, registry_.open(device), budget_of(device));
    return slot.device;
}

bool Runtime::has_opened(const Device& device) {
    std::unique_lock finding(mutex_);
    Slot& slot = slots_[device.id()];
    finding.unlock();
    const std::scoped_lock lock(slot.mutex);
    return slot.device.get() == &device;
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
