#include "vulkan/recording.hpp"

#include <cstring>

namespace backplane::vulkan {
namespace {

using codegen::gpu::Launch;
using codegen::gpu::LaunchPlan;
using codegen::gpu::Place;
using codegen::gpu::tensor_alignment;

/// See glsl.hpp.
std::uint64_t argument_bytes(const Launch& launch) {
    const std::uint64_t bytes = sizeof(std::uint64_t) * (1 + launch.arguments.size() + launch.places.size());
    return (bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
}

/// The first bytes stand in for empty tensors, since a binding cannot be empty.
std::uint64_t argument_bytes(const LaunchPlan& plan) {
    std::uint64_t bytes = tensor_alignment;
    for (const Launch& launch : plan.launches) bytes += argument_bytes(launch);
    return bytes;
}

Owned<VkDescriptorPool> make_descriptor_pool(const Device& device, const LaunchPlan& plan) {
    const auto sets = static_cast<std::uint32_t>(plan.launches.size());
    std::array sizes{VkDescriptorPoolSize{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets},
                     VkDescriptorPoolSize{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 0}};
    for (const Launch& launch : plan.launches)
        sizes[1].descriptorCount += static_cast<std::uint32_t>(launch.places.size());
    return device.make(device.vk.vkCreateDescriptorPool, device.vk.vkDestroyDescriptorPool,
                       VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                  .maxSets = sets,
                                                  .poolSizeCount = sizes.size(),
                                                  .pPoolSizes = sizes.data()});
}

}  // namespace

PipelineKey pipeline_for(const PhysicalDevice& physical, const Launch& launch) {
    return {launch.step, exceeds_bindings(physical, launch.places.size(),
                                          std::ranges::max(launch.places, {}, &Place::bytes).bytes)};
}

Recording::Recording(const Device& device, Pipelines& pipelines, const LaunchPlan& plan,
                     const Locator& locate, bool times_each)
    : device_(device),
      arguments_(Buffer::on_host(device, argument_bytes(plan))),
      descriptors_(make_descriptor_pool(device, plan)),
      commands_(device) {
    if (device.physical.timestamp_bits != 0) {
        times_.resize(times_each ? plan.launches.size() : 1);
        ticks_.resize(times_.size() + 1);
        timestamps_ =
            device.make(device.vk.vkCreateQueryPool, device.vk.vkDestroyQueryPool,
                        VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                              .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                              .queryCount = static_cast<std::uint32_t>(ticks_.size())});
    }
    commands_.record([&] {
        if (timestamps_)
            device.vk.vkCmdResetQueryPool(commands(), timestamps_.get(), 0,
                                          static_cast<std::uint32_t>(ticks_.size()));
        write_timestamp(0);
        std::uint64_t offset = tensor_alignment;
        for (std::size_t done = 0; const Launch& launch : plan.launches) {
            if (launch.needs_barrier || (times_each && done > 0)) commands_.barrier_between_dispatches();
            dispatch(bind(pipelines, launch, locate, offset), launch.workgroups);
            offset += argument_bytes(launch);
            ++done;
            if (times_each) write_timestamp(done);
        }
        if (!times_each) write_timestamp(1);
    });
}

Recording::Dispatch Recording::bind(Pipelines& pipelines, const Launch& launch, const Locator& locate,
                                    std::uint64_t arguments_offset) {
    const PipelineKey key = pipeline_for(device_.physical, launch);
    std::vector<std::int64_t> slots{launch.workgroups};
    slots.insert(slots.end(), launch.arguments.begin(), launch.arguments.end());
    std::vector<VkDescriptorBufferInfo> ranges{
        {arguments_.start().buffer, arguments_offset, argument_bytes(launch)}};
    for (const Place& place : launch.places) {
        const Region region = place.bytes != 0 ? locate(place) : arguments_.start();
        slots.push_back(static_cast<std::int64_t>(region.address));
        ranges.push_back({region.buffer, region.offset, place.bytes != 0 ? place.bytes : tensor_alignment});
    }
    std::memcpy(&arguments_.bytes()[arguments_offset], slots.data(), std::span(slots).size_bytes());
    if (key.by_address) ranges.resize(1);

    Dispatch bound{&pipelines.get(key), VK_NULL_HANDLE};
    VkDescriptorSetLayout layout = bound.pipeline->bindings.get();
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           descriptors_.get(), 1, &layout};
    check(device_.vk.vkAllocateDescriptorSets(device_.handle(), &info, &bound.bindings), "bind buffers");
    std::vector<VkWriteDescriptorSet> writes;
    writes.reserve(ranges.size());
    for (const VkDescriptorBufferInfo& range : ranges) {
        writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                          .dstSet = bound.bindings,
                          .dstBinding = static_cast<std::uint32_t>(writes.size()),
                          .descriptorCount = 1,
                          .descriptorType = writes.empty() ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                                           : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                          .pBufferInfo = &range});
    }
    device_.vk.vkUpdateDescriptorSets(device_.handle(), static_cast<std::uint32_t>(writes.size()),
                                      writes.data(), 0, nullptr);
    return bound;
}

void Recording::dispatch(const Dispatch& bound, std::int64_t workgroups) const {
    const auto& limits = device_.physical.properties.limits.maxComputeWorkGroupCount;
    const std::int64_t rows = (workgroups + limits[0] - 1) / limits[0];
    if (rows > limits[1] || workgroups > INT32_MAX)
        fail(ErrorCode::unsupported, workgroups, " workgroups are more than the device can dispatch");
    const Instance& vk = device_.vk;
    vk.vkCmdBindPipeline(commands(), VK_PIPELINE_BIND_POINT_COMPUTE, bound.pipeline->handle.get());
    vk.vkCmdBindDescriptorSets(commands(), VK_PIPELINE_BIND_POINT_COMPUTE, bound.pipeline->layout.get(), 0, 1,
                               &bound.bindings, 0, nullptr);
    vk.vkCmdDispatch(commands(), static_cast<std::uint32_t>((workgroups + rows - 1) / rows),
                     static_cast<std::uint32_t>(rows), 1);
}

void Recording::write_timestamp(std::size_t number) const {
    if (timestamps_)
        device_.vk.vkCmdWriteTimestamp2(commands(), VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, timestamps_.get(),
                                        static_cast<std::uint32_t>(number));
}

std::span<const std::chrono::nanoseconds> Recording::read_times() {
    if (!timestamps_) return {};
    const VkResult result = device_.vk.vkGetQueryPoolResults(
        device_.handle(), timestamps_.get(), 0, static_cast<std::uint32_t>(ticks_.size()),
        std::span(ticks_).size_bytes(), ticks_.data(), sizeof(std::uint64_t), VK_QUERY_RESULT_64_BIT);
    if (result == VK_ERROR_DEVICE_LOST) check(result, "read its clock");
    if (result != VK_SUCCESS) return {};
    for (std::size_t i = 0; i < times_.size(); ++i) times_[i] = time_of(ticks_[i + 1] - ticks_[i]);
    return times_;
}

std::chrono::nanoseconds Recording::time_of(std::uint64_t ticks) const {
    // No more bits than a double holds.
    const std::uint64_t valid =
        UINT64_MAX >> (64 - std::min<std::uint64_t>(device_.physical.timestamp_bits, 52));
    const double period = device_.physical.properties.limits.timestampPeriod;
    return std::chrono::nanoseconds(static_cast<std::int64_t>(static_cast<double>(ticks & valid) * period));
}

}  // namespace backplane::vulkan
