#include "conformance/guarded_buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace backplane::core::conformance {
namespace {

constexpr std::uint64_t guard_size = range_alignment;

DeviceBuffer at_address(std::byte* address, std::uint64_t size) {
    const std::uint64_t bits = reinterpret_cast<std::uintptr_t>(address) | range_alignment;
    return {address, 0, size, std::uint64_t{1} << std::countr_zero(bits), 0, BP_MEMORY_HOST};
}

OwnedBuffer map_before_a_fence(std::size_t size) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t usable = (size + page - 1) / page * page;
    void* pages = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) fail(ErrorCode::out_of_memory, "the host cannot map ", size, " bytes");
    std::byte* fence = static_cast<std::byte*>(pages) + usable;
    OwnedBuffer buffer(new DeviceBuffer(at_address(fence - size, size)), [=](const DeviceBuffer* mapped) {
        munmap(pages, usable + page);
        delete mapped;
    });
    if (mprotect(fence, page, PROT_NONE) != 0)
        fail(ErrorCode::out_of_memory, "the host cannot protect a page");
    return buffer;
}

}  // namespace

OwnedBuffer adopt(DeviceMemory& memory, const DeviceBuffer& buffer) {
    return {new DeviceBuffer(buffer), [&memory](const DeviceBuffer* owned) {
                memory.free(*owned);
                delete owned;
            }};
}

OwnedBuffer allocate(DeviceMemory& memory, std::uint64_t size, std::uint64_t alignment) {
    return adopt(memory, memory.allocate(size, alignment));
}

DeviceBuffer range_of(DeviceBuffer whole, std::uint64_t offset, std::uint64_t size) {
    whole.offset += offset;
    whole.size = size;
    whole.alignment = std::min(whole.alignment, range_alignment);
    return whole;
}

GuardedBuffer::GuardedBuffer(DeviceMemory& memory, std::span<const std::byte> contents, std::byte guard,
                             Placement placement)
    : memory_(placement == Placement::device ? &memory : nullptr), guard_(guard) {
    Bytes bytes(guard_size + contents.size() + (memory_ != nullptr ? guard_size : 0), guard);
    std::ranges::copy(contents, bytes.begin() + guard_size);
    if (memory_ != nullptr) {
        owner_ = allocate(memory, bytes.size());
        whole_ = range_of(*owner_, 0, bytes.size());
        range_ = range_of(*owner_, guard_size, contents.size());
        memory.copy_to_device(bytes, whole_, nullptr);
    } else {
        owner_ = map_before_a_fence(bytes.size());
        whole_ = *owner_;
        range_ = at_address(host_address(whole_) + guard_size, contents.size());
        std::ranges::copy(bytes, host_address(whole_));
    }
}

Bytes GuardedBuffer::read(const std::string& name) const {
    Bytes bytes(whole_.size);
    if (memory_ != nullptr) {
        memory_->copy_from_device(whole_, bytes, nullptr);
    } else {
        std::copy_n(host_address(whole_), bytes.size(), bytes.begin());
    }
    const auto is_changed = [&](std::byte byte) { return byte != guard_; };
    const auto first = bytes.begin() + guard_size;
    const auto end = first + static_cast<std::ptrdiff_t>(range_.size);
    const auto before = std::find_if(bytes.begin(), first, is_changed);
    expect(before == first, "a guard was overwritten ", first - before, " bytes before ", name);
    const auto after = std::find_if(end, bytes.end(), is_changed);
    expect(after == bytes.end(), "a guard was overwritten beyond the end of ", name, ", at byte ",
           after - first, " of ", range_.size);
    return {first, end};
}

}  // namespace backplane::core::conformance
