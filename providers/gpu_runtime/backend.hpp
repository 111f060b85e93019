#pragma once

#include "common/activity.hpp"
#include "common/once.hpp"
#include "gpu_runtime/clock.hpp"
#include "gpu_runtime/memory.hpp"

namespace backplane::gpu_runtime {

/// What the kernels of one opened device share.
class Backend : public Activity {
public:
    Backend(std::shared_ptr<const Driver> its_driver, std::uint32_t index)
        : driver(std::move(its_driver)),
          device(*driver, driver->number_of(index)),
          streams(device),
          memory(device, streams, index),
          fault_memory(std::bind_front(&Device::make_pinned, &device)) {}
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    ~Backend() {
        device.while_current([&] { multiplier_.reset(); });
    }

    /// Null if there is none. It is slow to start, so that waits for a product that needs it.
    const Multiplier* multiplier() {
        seeking_multiplier_.perform(
            [&] { multiplier_ = device.while_current([&] { return driver->open_multiplier(); }); });
        return multiplier_.get();
    }

    [[nodiscard]] bool is_lost() const { return device.is_lost(); }

    const std::shared_ptr<const Driver> driver;
    Device device;
    Streams streams;
    GpuMemory memory;
    StagingPool<Owned> fault_memory;  ///< Pinning is too slow to do for each new size.
    Clock clock{device};

private:
    Once seeking_multiplier_;
    std::unique_ptr<Multiplier> multiplier_;
};

}  // namespace backplane::gpu_runtime
