#pragma once

#include <backplane/options.hpp>
#include <backplane/sdk/caching_memory.hpp>
#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/kernel.hpp>
#include <backplane/sdk/owned_buffer.hpp>
#include <backplane/sdk/run_statistics.hpp>

#include "plugin/memory.hpp"

namespace npu {

/// What a provider shares with its kernels.
struct Connection {
    static constexpr std::uint64_t most_cached_bytes = Device::memory_bytes / 8;

    Device device;
    backplane::WorkerStreams streams;
    Memory driver_memory{device, streams};
    backplane::CachingMemory memory{driver_memory, most_cached_bytes};
    backplane::HostTimerProfiler profiler;
    backplane::RunStatistics runs;
    std::atomic<std::uint64_t> loaded_kernels = 0;
};

/// A binary in device memory. A fresh one and a saved one take the same way there.
class Kernel final : public backplane::CustomKernel {
public:
    Kernel(Connection& connection, std::span<const std::byte> binary,
           const backplane::CompilationOptions& options);

    [[nodiscard]] const Program& program() const { return executable_.program; }

    std::unique_ptr<backplane::KernelState> prepare(std::span<const std::int64_t> symbols,
                                                    const backplane::Services& services) override;
    void execute(const backplane::Execution& execution) override;

    [[nodiscard]] std::vector<std::byte> serialize() const override;
    [[nodiscard]] backplane::KernelInfo info() const override { return info_; }
    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override { return binary_.get().size; }
    [[nodiscard]] std::optional<backplane::KernelStats> statistics() const override {
        return runs_.kernel_stats();
    }

private:
    void run(std::span<const Range> ranges);

    Connection& connection_;
    backplane::OwnedBuffer binary_;
    Executable executable_;
    backplane::KernelInfo info_;
    backplane::RunStatistics runs_;
};

}  // namespace npu
