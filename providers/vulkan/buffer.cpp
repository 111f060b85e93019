#include "vulkan/buffer.hpp"

#include <atomic>

#include <vma/vk_mem_alloc.h>

#include "codegen/gpu/launch_plan.hpp"

namespace backplane::vulkan {
namespace {

constexpr VkMemoryPropertyFlags coherent =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

VkBufferCreateInfo buffer_info(const Device& device, std::uint64_t size) {
    if (size > device.physical.largest_buffer)
        fail(ErrorCode::out_of_memory, "a buffer of ", size, " bytes is larger than the ",
             device.physical.largest_buffer, " that the driver allows");
    return {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
            .size = std::max<std::uint64_t>(size, 1),
            .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                     VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
}

Owned<VkBuffer> allocate(const Device& device, const VkBufferCreateInfo& info,
                         const VmaAllocationCreateInfo& wishes, std::uint64_t alignment,
                         VmaAllocationInfo* placed) {
    VkBuffer buffer = VK_NULL_HANDLE;
    VmaAllocation allocation = nullptr;
    check(vmaCreateBufferWithAlignment(device.allocator(), &info, &wishes,
                                       std::max(alignment, codegen::gpu::tensor_alignment), &buffer,
                                       &allocation, placed),
          concatenate("allocate ", info.size, " bytes"));
    return {buffer, [allocator = device.allocator(), allocation](VkBuffer owned) {
                vmaDestroyBuffer(allocator, owned, allocation);
            }};
}

std::uint32_t coherent_type_among(const PhysicalDevice& physical, std::uint32_t allowed) {
    const VkPhysicalDeviceMemoryProperties memory = physical.memory_types();
    for (std::uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
        if (((allowed >> type) & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & coherent) == coherent)
            return type;
    }
    fail(ErrorCode::unsupported, "the driver cannot use this memory in place");
}

}  // namespace

Buffer::Buffer(const Device& device, Owned<VkDeviceMemory> memory, Owned<VkBuffer> buffer,
               std::span<std::byte> bytes)
    : memory_(std::move(memory)), buffer_(std::move(buffer)), bytes_(bytes) {
    static std::atomic<std::uint64_t> buffers_made = 0;
    const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                         .buffer = buffer_.get()};
    start_ = {buffer_.get(), 0, device.vk.vkGetBufferDeviceAddress(device.handle(), &info), ++buffers_made};
}

Buffer Buffer::on_device(const Device& device, std::uint64_t size, std::uint64_t alignment) {
    const VmaAllocationCreateInfo wishes{.flags = VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT,
                                         .requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    return {device, nullptr, allocate(device, buffer_info(device, size), wishes, alignment, nullptr), {}};
}

Buffer Buffer::on_host(const Device& device, std::uint64_t size) {
    const VmaAllocationCreateInfo wishes{
        .flags = VMA_ALLOCATION_CREATE_MAPPED_BIT | VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
        .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
        .requiredFlags = coherent};
    VkBufferCreateInfo info = buffer_info(device, size);
    info.usage |= VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    VmaAllocationInfo placed{};
    Owned<VkBuffer> buffer = allocate(device, info, wishes, 1, &placed);
    const std::span bytes(static_cast<std::byte*>(placed.pMappedData), size);
    std::ranges::fill(bytes, std::byte{0});
    return {device, nullptr, std::move(buffer), bytes};
}

Buffer Buffer::imported(const Device& device, std::span<std::byte> memory) {
    constexpr auto handle_type = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
    const Instance& vk = device.vk;
    const std::uint64_t page = device.physical.import_alignment;
    if (page == 0)
        fail(ErrorCode::unsupported,
             "the driver cannot use the host's memory in place: it "
             "lacks " VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME);
    const std::uint64_t lead = reinterpret_cast<std::uintptr_t>(memory.data()) % page;
    if (const std::uint64_t alignment = device.physical.properties.limits.minStorageBufferOffsetAlignment;
        lead % alignment != 0)
        fail(ErrorCode::unsupported, "the driver can only use memory that starts at a multiple of ",
             alignment, " bytes");
    std::byte* const first_page = memory.data() - lead;

    const VkExternalMemoryBufferCreateInfo external{
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = handle_type};
    VkBufferCreateInfo info = buffer_info(device, (lead + memory.size() + page - 1) / page * page);
    info.pNext = &external;
    Owned<VkBuffer> buffer = device.make(vk.vkCreateBuffer, vk.vkDestroyBuffer, info);
    VkMemoryRequirements needs{};
    vk.vkGetBufferMemoryRequirements(device.handle(), buffer.get(), &needs);
    VkMemoryHostPointerPropertiesEXT offered{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    check(vk.vkGetMemoryHostPointerPropertiesEXT(device.handle(), handle_type, first_page, &offered),
          "import memory");

    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkImportMemoryHostPointerInfoEXT pointer{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                                   &flags, handle_type, first_page};
    const std::uint32_t type = coherent_type_among(
        device.physical, needs.size <= info.size ? needs.memoryTypeBits & offered.memoryTypeBits : 0);
    Owned<VkDeviceMemory> pages =
        device.make(vk.vkAllocateMemory, vk.vkFreeMemory,
                    VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &pointer, info.size, type});
    check(vk.vkBindBufferMemory(device.handle(), buffer.get(), pages.get(), 0), "import memory");
    Buffer result(device, std::move(pages), std::move(buffer), memory);
    result.start_ = result.start_ + lead;
    return result;
}

}  // namespace backplane::vulkan
