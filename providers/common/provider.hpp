#pragma once

#include <backplane/sdk/provider.hpp>

#include "common/activity.hpp"

namespace backplane {

/// What the provider of a device has in common with that of a target, which has no memory.
class GeneratingProvider : public CustomHardwareProvider {
public:
    GeneratingProvider(std::string plugin, HardwareCapability its_capability)
        : capability_(std::move(its_capability)), plugin_(std::move(plugin)) {}

    [[nodiscard]] std::string name() const final { return plugin_; }
    [[nodiscard]] HardwareCapability capability() const final { return capability_; }
    DeviceMemory& memory() override { return no_memory_; }

protected:
    /// It sets a kernel's steps apart from other kernels' in profiles.
    std::string next_kernel_name() { return concatenate(plugin_, kernels_made_++); }

    const HardwareCapability capability_;

private:
    std::string plugin_;
    AbsentMemory no_memory_;
    std::atomic<std::uint64_t> kernels_made_ = 0;
};

/// Adds a device to `Base`. While that is open, its kernels share a `Backend`, which also has a `memory` and
/// says whether it `is_lost()`.
template <std::derived_from<Activity> Backend,
          std::derived_from<GeneratingProvider> Base = GeneratingProvider>
class DeviceProvider : public Base {
public:
    using Base::Base;

    [[nodiscard]] bool is_available() const final { return !backend_ || !backend_->is_lost(); }
    void initialize() final { backend_ = open_backend(); }
    void shutdown() noexcept final { backend_.reset(); }

    DeviceMemory& memory() final { return backend().memory; }
    HardwareProfiler* profiler() override { return &backend().profiler; }

    [[nodiscard]] ProviderStats statistics() const final {
        ProviderStats stats = backend().runs.provider_stats(backend().memory.info());
        stats.launches = backend().launches;
        return stats;
    }
    void reset_statistics() final {
        backend().runs.reset();
        backend().launches = 0;
    }

protected:
    [[nodiscard]] Backend& backend() const {
        if (!backend_) fail(ErrorCode::invalid_argument, "the device is not initialised");
        return *backend_;
    }

private:
    /// The result may outlast the members of derived classes.
    [[nodiscard]] virtual std::unique_ptr<Backend> open_backend() const = 0;

    std::unique_ptr<Backend> backend_;
};

}  // namespace backplane
