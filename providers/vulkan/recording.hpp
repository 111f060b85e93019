#pragma once

#include <chrono>

#include "vulkan/buffer.hpp"
#include "vulkan/commands.hpp"
#include "vulkan/pipelines.hpp"

namespace backplane::vulkan {

/// Says where one of a plan's places is.
using Locator = std::function<Region(const codegen::gpu::Place&)>;

/// The form of its shader that a launch needs.
PipelineKey pipeline_for(const PhysicalDevice& physical, const codegen::gpu::Launch& launch);

/// A plan's launches on particular buffers, as commands that can be submitted again and again.
class Recording {
public:
    /// With `times_each`, the launches run one after another so that each can be timed.
    Recording(const Device& device, Pipelines& pipelines, const codegen::gpu::LaunchPlan& plan,
              const Locator& locate, bool times_each);

    [[nodiscard]] VkCommandBuffer commands() const { return commands_.handle(); }

    /// Of the last submission, by the device's clock: one time, or one for each launch. None without a clock.
    std::span<const std::chrono::nanoseconds> read_times();
    /// When the first of those began, by the same clock.
    [[nodiscard]] std::chrono::nanoseconds start() const { return time_of(ticks_.front()); }

private:
    struct Dispatch {
        const Pipeline* pipeline;
        VkDescriptorSet bindings;
    };

    Dispatch bind(Pipelines& pipelines, const codegen::gpu::Launch& launch, const Locator& locate,
                  std::uint64_t arguments_offset);
    void dispatch(const Dispatch& bound, std::int64_t workgroups) const;
    void write_timestamp(std::size_t number) const;
    [[nodiscard]] std::chrono::nanoseconds time_of(std::uint64_t ticks) const;

    const Device& device_;
    Buffer arguments_;
    Owned<VkDescriptorPool> descriptors_;
    Owned<VkQueryPool> timestamps_;
    std::vector<std::uint64_t> ticks_;
    std::vector<std::chrono::nanoseconds> times_;
    Commands commands_;
};

}  // namespace backplane::vulkan
