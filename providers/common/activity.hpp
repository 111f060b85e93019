#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/run_statistics.hpp>

namespace backplane {

/// What the kernels of one opened device have done. Any thread may use it.
struct Activity {
    HostTimerProfiler profiler;
    RunStatistics runs;
    std::atomic<std::uint64_t> launches = 0;
};

}  // namespace backplane
