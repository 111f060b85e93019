#pragma once

#include "cache/kernel_cache.hpp"
#include "plugins/registry.hpp"
#include "runtime/device.hpp"
#include "runtime/operator_catalog.hpp"
#include "runtime/thread_pool.hpp"

namespace backplane::core {

struct RuntimeSetup {
    HostSettings settings;
    LogSink log;
    std::size_t threads = 0;              ///< 0: as many as can run at once.
    std::optional<bp_executor> executor;  ///< Instead of threads of our own.
    std::vector<BuiltIn> built_ins;       ///< Besides `reference`.
};

/// What models share. Any thread may call any method.
class Runtime {
public:
    explicit Runtime(const RuntimeSetup& setup);

    [[nodiscard]] const HostSettings& settings() const { return settings_; }
    [[nodiscard]] const Logger& logger() const { return logger_; }
    [[nodiscard]] Registry& registry() { return registry_; }
    [[nodiscard]] OperatorCatalog& operators() { return operators_; }
    [[nodiscard]] KernelCache& cache() { return cache_; }
    [[nodiscard]] Profiler& profiler() { return profiler_; }
    /// For `Span`s.
    [[nodiscard]] HostTimerProfiler* host_log() const { return profiler_.host().get(); }
    [[nodiscard]] Executor executor() const { return Executor(&executor_); }

    /// Starts the device the first time. It then stays, with its settings and statistics, until it is lost.
    std::shared_ptr<Device> open(const HardwareDevice& device);

    [[nodiscard]] bool has_opened(const Device& device);
    /// Throws in a forked child, if a device that does not survive that was started before.
    void expect_same_process();

    /// Holds only the plugins at `path`, and treats them as this runtime would.
    [[nodiscard]] std::unique_ptr<Registry> registry_at(const std::filesystem::path& path) const;

private:
    /// A lock for each device, so that one that hangs holds up no other.
    struct Slot {
        std::mutex mutex;
        std::shared_ptr<Device> device;
    };

    Slot& slot_of(const std::string& device);
    void find_roof(const HardwareDevice& device, DeviceProfile& profile);
    /// Null if the device has no cap.
    std::shared_ptr<MemoryBudget> budget_of(const HardwareDevice& device);

    ProcessMark maker_;
    HostSettings settings_;
    Logger logger_;
    Registry registry_;
    OperatorCatalog operators_{registry_, logger_};
    KernelCache cache_{settings_.cache_folder, settings_.cache_limit_bytes, logger_};
    std::optional<ThreadPool> pool_;
    bp_executor executor_{};
    std::mutex mutex_;
    std::map<std::string, Slot> slots_;
    /// The first that was started of those that do not survive a fork.
    std::optional<std::pair<std::string, ProcessMark>> fragile_device_;
    /// Each with the first device that was opened of those that share it.
    std::vector<std::pair<HardwareDevice, std::shared_ptr<MemoryBudget>>> budgets_;
    Profiler profiler_{std::bind_front(&Runtime::find_roof, this)};
};

}  // namespace backplane::core
