#pragma once

#include <backplane/sdk/owned_buffer.hpp>
#include <backplane/sdk/services.hpp>

#include "codegen/gpu/launch_plan.hpp"

namespace backplane::codegen::gpu {

/// The tensors that are on the device before a run starts.
class FixedTensors {
public:
    /// Runs a plan whose places are in `fixed`, in `scratch` or faults, waits for it, and reports those.
    using Runner =
        std::function<void(const LaunchPlan& plan, const FixedTensors& fixed, const DeviceBuffer& scratch)>;

    /// Uploads the constants through `stream` and runs the setup. It keeps only what later phases read.
    FixedTensors(const Program& program, DeviceMemory& memory, Stream& stream, Runner runner,
                 const Services& services);
    /// Runs the steps for some sizes. `earlier` must outlast it.
    FixedTensors(const FixedTensors& earlier, const SymbolValues& symbols);

    [[nodiscard]] const DeviceBuffer& buffer_of(const Place& place) const;
    [[nodiscard]] std::uint64_t owned_bytes() const;

private:
    const DeviceBuffer& allocate(ValueId value, const SymbolValues& symbols);
    void run(Phase phase, const SymbolValues& symbols);

    const Program& program_;
    DeviceMemory& memory_;
    Runner runner_;
    const FixedTensors* earlier_ = nullptr;
    std::map<ValueId, OwnedBuffer> buffers_;
};

}  // namespace backplane::codegen::gpu
