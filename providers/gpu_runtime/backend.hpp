#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/run_statistics.hpp>

#include "gpu_runtime/memory.hpp"

namespace backplane::gpu_runtime {

/// What the kernels of one opened device share.
struct Backend {
    Backend(const Driver& driver, int number, std::uint32_t index)
        : device(driver, number), streams(device), memory(device, streams, index) {}

    Device device;
    Streams streams;
    GpuMemory memory;
    HostTimerProfiler profiler;
    RunStatistics runs;
    std::atomic<std::uint64_t> launches = 0;
    std::atomic<std::uint64_t> kernels_made = 0;
};

}  // namespace backplane::gpu_runtime
