#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/run_statistics.hpp>

#include "vulkan/device_clock.hpp"
#include "vulkan/memory.hpp"
#include "vulkan/shader_compiler.hpp"

namespace backplane::vulkan {

/// What the kernels of one opened device share.
struct Backend {
    Backend(const PhysicalDevice& physical, const ShaderCompiler& shader_compiler, std::uint32_t index)
        : compiler(shader_compiler), device(physical), queue(device), memory(device, queue, index) {}

    const ShaderCompiler& compiler;
    Device device;
    Queue queue;
    VulkanMemory memory;
    HostTimerProfiler profiler;
    DeviceClock clock;  ///< Only for `Submission::finish`, which the queue calls one at a time.
    RunStatistics runs;
    std::atomic<std::uint64_t> launches = 0;
    std::atomic<std::uint64_t> kernels_made = 0;
};

}  // namespace backplane::vulkan
