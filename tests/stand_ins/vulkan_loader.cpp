// Stands in for Vulkan's loader, and makes the real one's device look poorer or fail. STAND_IN_VULKAN has the
// words that say how, and is read at every call. STAND_IN_VULKAN_LOADER is the real loader.

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

namespace {

// The limits with the word "tight". A command buffer that exceeds one cannot be ended.
constexpr std::uint32_t most_workgroups = 7;
constexpr std::uint32_t largest_range = 4096;
constexpr std::uint32_t most_buffers = 4;

VkInstance current_instance = VK_NULL_HANDLE;
thread_local bool exceeds_limits = false;

bool is(std::string_view word) {
    const char* words = std::getenv("STAND_IN_VULKAN");
    return words != nullptr && std::string_view(words).find(word) != std::string_view::npos;
}

PFN_vkVoidFunction find_real(VkInstance instance, const char* name) {
    static void* const loader = dlopen(std::getenv("STAND_IN_VULKAN_LOADER"), RTLD_NOW);
    return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"))(instance,
                                                                                               name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(find_real(current_instance, #name))

template <typename Struct>
Struct* find_in(void* chain, VkStructureType type) {
    auto* next = static_cast<VkBaseOutStructure*>(chain);
    while (next != nullptr && next->sType != type) next = next->pNext;
    return reinterpret_cast<Struct*>(next);
}

void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
    REAL(vkGetPhysicalDeviceProperties)(device, out);
    if (is("old")) out->apiVersion = VK_API_VERSION_1_2;
    if (is("discrete")) out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (!is("tight")) return;
    out->limits.maxComputeWorkGroupCount[0] = most_workgroups;
    out->limits.maxStorageBufferRange = largest_range;
    out->limits.maxPerStageDescriptorStorageBuffers = most_buffers;
    out->limits.maxComputeWorkGroupInvocations = 128;
    out->limits.maxComputeSharedMemorySize = 16 << 10;
}

void more_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
    REAL(vkGetPhysicalDeviceProperties2)(device, out);
    if (auto* pci = find_in<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
            out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT))
        *pci = {pci->sType, pci->pNext, 0, 0x2b, 0, 1};
    auto* v11 = find_in<VkPhysicalDeviceVulkan11Properties>(
        out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    if (v11 != nullptr && is("bare")) v11->subgroupSupportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
}

void features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* out) {
    REAL(vkGetPhysicalDeviceFeatures2)(device, out);
    if (!is("bare")) return;
    out->features.shaderInt64 = out->features.shaderFloat64 = VK_FALSE;
    find_in<VkPhysicalDeviceVulkan11Features>(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)
        ->storageBuffer16BitAccess = VK_FALSE;
    find_in<VkPhysicalDeviceVulkan12Features>(out, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)
        ->storageBuffer8BitAccess = VK_FALSE;
}

VkResult extensions(VkPhysicalDevice device, const char* layer, std::uint32_t* count,
                    VkExtensionProperties* out) {
    if (!is("bare") && !is("discrete"))
        return REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, out);
    *count = is("discrete") ? 1 : 0;
    if (out != nullptr && *count == 1) *out = {VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 1};
    return VK_SUCCESS;
}

void queue_families(VkPhysicalDevice device, std::uint32_t* count, VkQueueFamilyProperties* out) {
    REAL(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, out);
    if (out != nullptr && is("bare")) out->timestampValidBits = 0;
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
    exceeds_limits |= is("tight") && x > most_workgroups;
    REAL(vkCmdDispatch)(commands, x, y, z);
}

void update_descriptors(VkDevice device, std::uint32_t count, const VkWriteDescriptorSet* writes,
                        std::uint32_t copy_count, const VkCopyDescriptorSet* copies) {
    for (std::uint32_t i = 0; i < count && is("tight"); ++i)
        exceeds_limits |= writes[i].dstBinding > most_buffers || writes[i].pBufferInfo->range > largest_range;
    REAL(vkUpdateDescriptorSets)(device, count, writes, copy_count, copies);
}

void barrier(VkCommandBuffer commands, const VkDependencyInfo* info) {
    if (!is("careless")) REAL(vkCmdPipelineBarrier2)(commands, info);
}

VkResult end_commands(VkCommandBuffer commands) {
    return exceeds_limits ? VK_ERROR_UNKNOWN : REAL(vkEndCommandBuffer)(commands);
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, std::uint32_t count,
                          const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                          VkPipeline* out) {
    return is("no_compiler") ? VK_ERROR_UNKNOWN
                             : REAL(vkCreateComputePipelines)(device, cache, count, infos, allocator, out);
}

VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkPipelineCache* out) {
    return is("needs_cache") && info->initialDataSize == 0
               ? VK_ERROR_UNKNOWN
               : REAL(vkCreatePipelineCache)(device, info, allocator, out);
}

VkResult create_descriptors(VkDevice device, const VkDescriptorPoolCreateInfo* info,
                            const VkAllocationCallbacks* allocator, VkDescriptorPool* out) {
    return is("no_recording") ? VK_ERROR_UNKNOWN : REAL(vkCreateDescriptorPool)(device, info, allocator, out);
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                  VkDeviceMemory* out) {
    return is("no_memory") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                           : REAL(vkAllocateMemory)(device, info, allocator, out);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo2* infos, VkFence fence) {
    return is("lost_in_submit") ? VK_ERROR_DEVICE_LOST : REAL(vkQueueSubmit2)(queue, count, infos, fence);
}

VkResult wait_for(VkDevice device, const VkSemaphoreWaitInfo* info, std::uint64_t timeout) {
    if (is("failed_wait")) return VK_ERROR_OUT_OF_HOST_MEMORY;
    return is("lost_in_wait") && *info->pValues != 0 ? VK_ERROR_DEVICE_LOST
                                                     : REAL(vkWaitSemaphores)(device, info, timeout);
}

VkResult read_queries(VkDevice device, VkQueryPool pool, std::uint32_t first, std::uint32_t count,
                      std::size_t size, void* out, VkDeviceSize stride, VkQueryResultFlags flags) {
    return is("lost_in_query")
               ? VK_ERROR_DEVICE_LOST
               : REAL(vkGetQueryPoolResults)(device, pool, first, count, size, out, stride, flags);
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name);

PFN_vkVoidFunction find_replaced(std::string_view name) {
#define REPLACE(name, by)                                                        \
    {                                                                            \
        #name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(by)) \
    }
    static const std::map<std::string_view, PFN_vkVoidFunction> replaced{
        REPLACE(vkAllocateMemory, allocate),
        REPLACE(vkCmdDispatch, dispatch),
        REPLACE(vkCmdPipelineBarrier2, barrier),
        REPLACE(vkCreateComputePipelines, create_pipelines),
        REPLACE(vkCreateDescriptorPool, create_descriptors),
        REPLACE(vkCreatePipelineCache, create_cache),
        REPLACE(vkEndCommandBuffer, end_commands),
        REPLACE(vkEnumerateDeviceExtensionProperties, extensions),
        REPLACE(vkGetDeviceProcAddr, find_for_device),
        REPLACE(vkGetPhysicalDeviceFeatures2, features),
        REPLACE(vkGetPhysicalDeviceProperties, properties),
        REPLACE(vkGetPhysicalDeviceProperties2, more_properties),
        REPLACE(vkGetPhysicalDeviceQueueFamilyProperties, queue_families),
        REPLACE(vkGetQueryPoolResults, read_queries),
        REPLACE(vkQueueSubmit2, submit),
        REPLACE(vkUpdateDescriptorSets, update_descriptors),
        REPLACE(vkWaitSemaphores, wait_for)};
    const auto found = replaced.find(name);
    return found != replaced.end() ? found->second : nullptr;
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name) {
    const PFN_vkVoidFunction own = find_replaced(name);
    return own != nullptr ? own : REAL(vkGetDeviceProcAddr)(device, name);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) PFN_vkVoidFunction
vkGetInstanceProcAddr(VkInstance instance, const char* name) {
    if (instance != VK_NULL_HANDLE) current_instance = instance;
    const PFN_vkVoidFunction own = find_replaced(name);
    return own != nullptr ? own : find_real(instance, name);
}
