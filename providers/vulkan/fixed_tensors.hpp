#pragma once

#include <backplane/sdk/owned_buffer.hpp>

#include "vulkan/backend.hpp"
#include "vulkan/pipelines.hpp"

namespace backplane::vulkan {

/// The tensors that are on the device before a run starts.
class FixedTensors {
public:
    /// Uploads the constants and runs the setup. It keeps only what later phases read.
    FixedTensors(Backend& backend, Pipelines& pipelines, const codegen::gpu::Program& program,
                 const Services& services);
    /// Runs the steps for some sizes. `earlier` must outlast it.
    FixedTensors(const FixedTensors& earlier, Pipelines& pipelines, const codegen::gpu::Program& program,
                 const SymbolValues& symbols);

    [[nodiscard]] Region locate(const codegen::gpu::Place& place) const;
    [[nodiscard]] std::uint64_t owned_bytes() const;

private:
    const DeviceBuffer& allocate(const Graph& graph, ValueId value, const SymbolValues& symbols);
    void run(Pipelines& pipelines, const codegen::gpu::Program& program, codegen::Phase phase,
             const SymbolValues& symbols);

    Backend& backend_;
    const FixedTensors* earlier_ = nullptr;
    std::map<ValueId, OwnedBuffer> buffers_;
};

}  // namespace backplane::vulkan
