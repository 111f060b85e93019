#include "vulkan/pipelines.hpp"

namespace backplane::vulkan {
namespace {

std::size_t slot_of(const PipelineKey& key) {
    return (2 * key.step->shader) + (key.by_address ? 1 : 0);
}

}  // namespace

bool exceeds_bindings(const PhysicalDevice& physical, std::size_t buffers, std::uint64_t largest_bytes) {
    const VkPhysicalDeviceLimits& limits = physical.properties.limits;
    return largest_bytes > std::min<std::uint64_t>(limits.maxStorageBufferRange, INT32_MAX) ||
           buffers > std::min({limits.maxPerStageDescriptorStorageBuffers,
                               limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources - 1});
}

Pipelines::Pipelines(const Device& device, const ShaderCompiler& compiler,
                     const codegen::gpu::Program& program, ShaderCode code)
    : device_(device),
      compiler_(compiler),
      program_(program),
      cache_(device.make(device.vk.vkCreatePipelineCache, device.vk.vkDestroyPipelineCache,
                         VkPipelineCacheCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                                   .initialDataSize = code.pipeline_cache.size(),
                                                   .pInitialData = code.pipeline_cache.data()})) {
    for (CompiledShader& shader : code.shaders) {
        slots_.emplace_back().code = std::move(shader.by_binding);
        slots_.emplace_back().code = std::move(shader.by_address);
    }
}

const Pipeline& Pipelines::get(const PipelineKey& key) {
    Slot& slot = slots_.at(slot_of(key));
    const std::scoped_lock lock(slot.mutex);
    if (!slot.pipeline) {
        const codegen::gpu::Shader& shader = program_.shaders[key.step->shader];
        if (slot.code.empty()) slot.code = compiler_.compile(shader.source, key.by_address);
        slot.pipeline =
            create(slot.code, key.by_address ? 0 : key.step->operands.size(), shader.uses_subgroups);
    }
    return *slot.pipeline;
}

void Pipelines::prepare(std::span<const PipelineKey> keys, const Services& services) {
    std::set<std::size_t> seen;
    std::vector<PipelineKey> distinct;
    std::ranges::copy_if(keys, std::back_inserter(distinct),
                         [&](const PipelineKey& key) { return seen.insert(slot_of(key)).second; });
    services.executor.parallel_for(distinct.size(), [&](std::size_t index) {
        services.cancellation.throw_if_requested();
        get(distinct[index]);
    });
}

Pipeline Pipelines::create(const SpirV& code, std::size_t bound_buffers, bool uses_subgroups) const {
    const Instance& vk = device_.vk;
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    for (std::uint32_t number = 0; number <= bound_buffers; ++number)
        bindings.push_back(
            {number, number == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
             VK_SHADER_STAGE_COMPUTE_BIT});
    Pipeline pipeline;
    pipeline.bindings = device_.make(
        vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout,
        VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                        .bindingCount = static_cast<std::uint32_t>(bindings.size()),
                                        .pBindings = bindings.data()});
    VkDescriptorSetLayout set = pipeline.bindings.get();
    pipeline.layout =
        device_.make(vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout,
                     VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                                .setLayoutCount = 1,
                                                .pSetLayouts = &set});
    const auto module =
        device_.make(vk.vkCreateShaderModule, vk.vkDestroyShaderModule,
                     VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                              .codeSize = std::span(code).size_bytes(),
                                              .pCode = code.data()});

    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
        static_cast<std::uint32_t>(device_.physical.shaders.target.subgroup)};
    VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                     .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                               .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                               .module = module.get(),
                                               .pName = "main"},
                                     .layout = pipeline.layout.get()};
    if (uses_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (uses_subgroups && device_.physical.fixes_subgroup_size) info.stage.pNext = &size;
    VkPipeline handle = VK_NULL_HANDLE;
    const VkResult result =
        vk.vkCreateComputePipelines(device_.handle(), cache_.get(), 1, &info, nullptr, &handle);
    if (result == VK_ERROR_UNKNOWN || result == VK_ERROR_INITIALIZATION_FAILED)
        fail(ErrorCode::compile_failed, "the Vulkan driver could not compile a shader");
    check(result, "compile a shader");
    pipeline.handle = device_.own(handle, vk.vkDestroyPipeline);
    return pipeline;
}

ShaderCode Pipelines::code() const {
    ShaderCode code{std::vector<CompiledShader>(slots_.size() / 2), {}};
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        const std::scoped_lock lock(slots_[i].mutex);
        (i % 2 == 0 ? code.shaders[i / 2].by_binding : code.shaders[i / 2].by_address) = slots_[i].code;
    }
    std::size_t size = 0;
    const auto read = [&](void* data) {
        check(device_.vk.vkGetPipelineCacheData(device_.handle(), cache_.get(), &size, data),
              "read its pipeline cache");
    };
    read(nullptr);
    code.pipeline_cache.resize(size);
    read(code.pipeline_cache.data());
    code.pipeline_cache.resize(size);
    return code;
}

std::uint64_t Pipelines::code_bytes() const {
    std::uint64_t bytes = 0;
    for (const Slot& slot : slots_) {
        const std::scoped_lock lock(slot.mutex);
        bytes += std::span(slot.code).size_bytes();
    }
    return bytes;
}

}  // namespace backplane::vulkan
