#include "tpu/memory.hpp"

#include <unistd.h>

namespace backplane::tpu {
namespace {

/// What a buffer shows may have to pass through the host.
std::uint64_t host_memory_bytes() {
    return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) *
           static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

Content::Content(std::vector<std::byte> bytes)
    : size_(bytes.size()), bytes_(std::make_shared<std::vector<std::byte>>(std::move(bytes))) {}

void Content::fetch(const Client& client) {
    if (bytes_) return;
    auto bytes = std::make_shared<std::vector<std::byte>>(size_);
    client.download(*array_, *bytes);
    bytes_ = std::move(bytes);
}

void Content::read(const Client& client, std::uint64_t offset, std::span<std::byte> to) {
    const std::scoped_lock lock(mutex_);
    if (!bytes_ && to.size() == size_) return client.download(*array_, to);
    fetch(client);
    std::copy_n(bytes_->data() + offset, to.size(), to.data());
}

Content::Bytes Content::on_host(const Client& client) {
    const std::scoped_lock lock(mutex_);
    fetch(client);
    return bytes_;
}

std::shared_ptr<Array> Content::on_device(const Client& client, const Type& type, PJRT_Device* device,
                                          Uploads& uploads) {
    const std::scoped_lock lock(mutex_);
    if (array_ && array_->type == type && array_->device == device) return array_;
    fetch(client);
    return array_ = uploads.start(bytes_->data(), type, device, bytes_);
}

TpuMemory::TpuMemory(const Client& client, std::uint32_t index, HostTimerProfiler& profiler)
    : client_(client), index_(index), profiler_(profiler), largest_(host_memory_bytes()), allocated_(index) {}

DeviceBuffer TpuMemory::allocate(std::uint64_t size, std::uint64_t alignment) {
    expect_alignment(alignment);
    if (size > largest_)
        fail(ErrorCode::out_of_memory, "a buffer of ", size, " bytes is larger than the host's memory");
    auto allocation = std::make_unique<Allocation>(size);
    void* handle = allocation.get();
    const std::scoped_lock lock(mutex_);
    allocations_.emplace(handle, std::move(allocation));
    return allocated_.add(handle, size, alignment);
}

void TpuMemory::free(const DeviceBuffer& buffer) noexcept {
    const std::scoped_lock lock(mutex_);
    if (const auto freed = allocations_.extract(buffer.handle)) allocated_.remove(freed.mapped()->size);
}

TpuMemory::Allocation& TpuMemory::allocation_of(const DeviceBuffer& range) const {
    const auto found = allocations_.find(range.handle);
    if (found == allocations_.end())
        fail(ErrorCode::invalid_argument, "the buffer was not allocated on this device");
    return *found->second;
}

std::vector<TpuMemory::View> TpuMemory::views_in(const DeviceBuffer& range) const {
    std::vector<View> inside;
    const std::scoped_lock lock(mutex_);
    const auto& views = allocation_of(range).views;
    auto entry = views.upper_bound(range.offset);
    if (entry != views.begin()) --entry;
    for (; entry != views.end() && entry->first < range.offset + range.size; ++entry) {
        const View& view = entry->second;
        const std::uint64_t start = std::max(view.start, range.offset);
        const std::uint64_t end = std::min(view.start + view.size, range.offset + range.size);
        if (start < end)
            inside.push_back(
                {start - range.offset, end - start, view.content, view.offset + start - view.start});
    }
    return inside;
}

void TpuMemory::replace(const DeviceBuffer& range, std::vector<View> views) {
    if (range.size == 0) return;
    const std::scoped_lock lock(mutex_);
    auto& held = allocation_of(range).views;
    const auto split_at = [&](std::uint64_t position) {
        const auto next = held.lower_bound(position);
        if (next == held.begin()) return;
        View& view = std::prev(next)->second;
        const std::uint64_t kept = position - view.start;
        if (kept >= view.size) return;
        held.emplace(position, View{position, view.size - kept, view.content, view.offset + kept});
        view.size = kept;
    };
    split_at(range.offset);
    split_at(range.offset + range.size);
    held.erase(held.lower_bound(range.offset), held.lower_bound(range.offset + range.size));
    for (View& view : views) {
        view.start += range.offset;
        held.emplace(view.start, std::move(view));
    }
}

void TpuMemory::show(const DeviceBuffer& range, std::shared_ptr<Content> content) {
    replace(range, {{0, range.size, std::move(content), 0}});
}

std::shared_ptr<Content> TpuMemory::content_of(const DeviceBuffer& range, bool expires) {
    const std::vector<View> views = views_in(range);
    const bool is_whole =
        views.size() == 1 && views[0].size == range.size && views[0].content->size() == range.size;
    std::shared_ptr<Content> content = is_whole ? views[0].content : nullptr;
    if (!is_whole) {
        std::vector<std::byte> bytes(range.size);
        copy_from_device(range, bytes, nullptr);
        content = std::make_shared<Content>(std::move(bytes));
    }
    if (expires) {
        replace(range, {});
    } else if (!is_whole) {
        show(range, content);
    }
    return content;
}

void TpuMemory::copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* /*stream*/) {
    show(range_of(to, 0, from.size()), std::make_shared<Content>(std::vector(from.begin(), from.end())));
}

void TpuMemory::copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* /*stream*/) {
    expect_room(from.size, to.size());
    const auto timer = profiler_.time(download_, OperationKind::copy);
    client_.use([&] {
        for (const View& view : views_in(from))
            view.content->read(client_, view.offset, to.subspan(view.start, view.size));
    });
}

void TpuMemory::copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* /*stream*/) {
    replace(range_of(to, 0, from.size), views_in(from));
}

MemoryInfo TpuMemory::info() const {
    MemoryInfo info = client_.memory_of(client_.devices()[index_]);
    // Addresses that show nothing yet are promised all the same.
    const std::scoped_lock lock(mutex_);
    const auto within_total = [&](std::uint64_t bytes) {
        return std::min(bytes, info.total_bytes.value_or(bytes));
    };
    info.allocated_bytes = within_total(std::max(info.allocated_bytes.value_or(0), allocated_.now()));
    info.peak_allocated_bytes = within_total(
        std::max({info.peak_allocated_bytes.value_or(0), allocated_.peak(), *info.allocated_bytes}));
    return info;
}

}  // namespace backplane::tpu
