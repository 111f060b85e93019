#include "vulkan/memory.hpp"

#include <bit>

namespace backplane::vulkan {

DeviceBuffer VulkanMemory::allocate(std::uint64_t size, std::uint64_t alignment) {
    expect_alignment(alignment);
    auto buffer = std::make_unique<Buffer>(Buffer::on_device(device_, size, alignment));
    void* handle = buffer.get();
    const std::scoped_lock lock(mutex_);
    allocations_.emplace(handle, Allocation{std::move(buffer), size});
    return allocated_.add(handle, size, alignment);
}

DeviceBuffer VulkanMemory::import_host_memory(std::span<std::byte> memory) {
    if (memory.empty()) return allocate(0, 1);
    auto buffer = std::make_unique<Buffer>(Buffer::imported(device_, memory));
    std::set<const Buffer*> entry{buffer.get()};  // Made first, so that it is in both lists or in neither.
    const std::scoped_lock lock(mutex_);
    allocations_.emplace(memory.data(), Allocation{std::move(buffer), memory.size()});
    imports_.merge(entry);
    const std::uint64_t alignment = std::uint64_t{1}
                                    << std::countr_zero(reinterpret_cast<std::uintptr_t>(memory.data()));
    return {.handle = memory.data(),
            .size = memory.size(),
            .alignment = alignment,
            .device = index_,
            .space = BP_MEMORY_SHARED};
}

void VulkanMemory::free(const DeviceBuffer& buffer) noexcept {
    std::unique_lock lock(mutex_);
    const auto [first, end] = allocations_.equal_range(buffer.handle);
    const auto found =
        std::find_if(first, end, [&](const auto& entry) { return entry.second.size == buffer.size; });
    if (found == end) return;
    if (imports_.erase(found->second.buffer.get()) == 0) allocated_.remove(buffer.size);
    const bool has_twin = std::distance(first, end) > 1;
    const auto freed = allocations_.extract(found);
    lock.unlock();
    // Work that was given the other import of this address may be using this one.
    if (has_twin) queue_.drain(queue_.latest());
}

Region VulkanMemory::region_of(const DeviceBuffer& buffer, std::uint64_t size) const {
    const std::scoped_lock lock(mutex_);
    const auto [first, end] = allocations_.equal_range(buffer.handle);
    if (first == end) fail(ErrorCode::invalid_argument, "a buffer is not one of this device's");
    const auto found = std::find_if(first, end, [&](const auto& entry) {
        return buffer.offset <= entry.second.size && size <= entry.second.size - buffer.offset;
    });
    if (found == end || size > buffer.size)
        fail(ErrorCode::invalid_argument, size, " bytes do not fit a buffer of ", buffer.size);
    return found->second.buffer->start() + buffer.offset;
}

bool VulkanMemory::is_imported(std::span<const std::byte> memory) const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(imports_,
                               [&](const Buffer* import) { return overlap(import->bytes(), memory); });
}

void VulkanMemory::copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) {
    if (from.empty()) return;
    if (is_imported(from)) synchronize();
    on_stream(queue_, stream,
              [&](VulkanStream& chosen) { staging_.upload(from, region_of(to, from.size()), chosen); });
}

void VulkanMemory::copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) {
    expect_room(from.size, to.size());
    to = to.first(from.size);
    if (to.empty()) return;
    on_stream(queue_, stream,
              [&](VulkanStream& chosen) { staging_.download(region_of(from, to.size()), to, chosen); });
    if (is_imported(to)) synchronize();
}

void VulkanMemory::copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) {
    if (from.size == 0) return;
    on_stream(queue_, stream, [&](VulkanStream& chosen) {
        staging_.copy(region_of(from, from.size), region_of(to, from.size), from.size, chosen);
    });
}

MemoryInfo VulkanMemory::info() const {
    const Heap heap = device_.physical.largest_heap();
    const std::scoped_lock lock(mutex_);
    return {.total_bytes = heap.bytes,
            .free_bytes = heap.free_bytes,
            .allocated_bytes = allocated_.now(),
            .peak_allocated_bytes = allocated_.peak()};
}

}  // namespace backplane::vulkan
