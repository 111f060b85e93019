#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/run_statistics.hpp>

#include "gpu_runtime/clock.hpp"
#include "gpu_runtime/memory.hpp"

namespace backplane::gpu_runtime {

/// What the kernels of one opened device share.
class Backend {
public:
    Backend(const Driver& driver, int number, std::uint32_t index)
        : device(driver, number),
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
        std::call_once(has_sought_multiplier_, [&] {
            multiplier_ = device.while_current([&] { return device.driver.open_multiplier(); });
        });
        return multiplier_.get();
    }

    Device device;
    Streams streams;
    GpuMemory memory;
    StagingPool<Owned> fault_memory;  ///< Pinning is too slow to do for each new size.
    Clock clock{device};
    HostTimerProfiler profiler;
    RunStatistics runs;
    std::atomic<std::uint64_t> launches = 0;

private:
    std::once_flag has_sought_multiplier_;
    std::unique_ptr<Multiplier> multiplier_;
};

}  // namespace backplane::gpu_runtime
