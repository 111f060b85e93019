#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/kernel.hpp>

#include "common/kernel_for_file.hpp"
#include "cpu_runtime/fixed_tensors.hpp"
#include "cpu_runtime/kernel_image.hpp"

namespace backplane::cpu_runtime {

/// A subgraph as a sequence of calls to generated functions. The same code serves all values of the symbols.
class CpuKernel final : public CustomKernel {
public:
    /// `name` sets its steps apart from other kernels' in profiles. The host must be able to reach `memory`.
    CpuKernel(const std::string& name, KernelImage image, const CodeLoader& load, DeviceMemory& memory,
              HostTimerProfiler& profiler, const Services& services);

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols,
                                         const Services& services) override;
    void execute(const Execution& execution) override;

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override { return fixed_.owned_bytes(); }
    [[nodiscard]] KernelInfo info() const override { return info_; }
    [[nodiscard]] std::vector<std::byte> serialize() const override { return serialize_image(image_); }

private:
    KernelImage image_;
    std::unique_ptr<const LoadedCode> code_;
    FixedTensors fixed_;
    DeviceMemory& memory_;
    HostTimerProfiler& profiler_;
    KernelInfo info_;  ///< Its steps are those of a run.
};

/// A kernel for a compiled file. It may be for another processor, so none of its code is run.
class ImageForFile : public KernelForFile {
public:
    ImageForFile(const std::string& name, KernelImage image);

protected:
    [[nodiscard]] const KernelImage& image() const { return image_; }

private:
    KernelImage image_;
};

}  // namespace backplane::cpu_runtime
