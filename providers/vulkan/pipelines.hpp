#pragma once

#include <deque>
#include <mutex>

#include <backplane/sdk/services.hpp>

#include "codegen/gpu/launch_plan.hpp"
#include "vulkan/device.hpp"
#include "vulkan/kernel_image.hpp"

namespace backplane::vulkan {

struct Pipeline {
    Owned<VkDescriptorSetLayout> bindings;
    Owned<VkPipelineLayout> layout;
    Owned<VkPipeline> handle;
};

/// One form of a step's shader.
struct PipelineKey {
    const codegen::gpu::Step* step;
    bool by_address;
};

/// Whether a step has more buffers than the device can bind, or one that is larger.
bool exceeds_bindings(const PhysicalDevice& physical, std::size_t buffers, std::uint64_t largest_bytes);

/// Makes a program's pipelines when they are first asked for. Any thread may use it.
class Pipelines {
public:
    Pipelines(const Device& device, const ShaderCompiler& compiler, const codegen::gpu::Program& program,
              ShaderCode code);

    const Pipeline& get(const PipelineKey& key);
    /// Makes them side by side.
    void prepare(std::span<const PipelineKey> keys, const Services& services);

    [[nodiscard]] ShaderCode code() const;
    [[nodiscard]] std::uint64_t code_bytes() const;

private:
    struct Slot {
        mutable std::mutex mutex;
        SpirV code;
        std::optional<Pipeline> pipeline;
    };

    [[nodiscard]] Pipeline create(const SpirV& code, std::size_t bound_buffers, bool uses_subgroups) const;

    const Device& device_;
    const ShaderCompiler& compiler_;
    const codegen::gpu::Program& program_;
    Owned<VkPipelineCache> cache_;
    std::deque<Slot> slots_;  ///< Two for each shader.
};

}  // namespace backplane::vulkan
