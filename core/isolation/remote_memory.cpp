#include "isolation/remote.hpp"

namespace backplane::core::isolation {
namespace {

[[noreturn]] void reject_import() {
    fail(ErrorCode::unsupported, "an isolated device cannot reach the host's memory");
}

/// For a device that computes in ordinary memory. Its buffers are in the heap, where both sides reach them.
class HeapMemory final : public HostMemory {
public:
    HeapMemory(Link& link, std::uint32_t device) : link_(link), device_(device) {}

    [[nodiscard]] bp_memory_space space() const override { return BP_MEMORY_SHARED; }

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        link_.throw_if_lost();
        std::byte* address = link_.heap().allocate(size, alignment).release();
        const std::scoped_lock lock(mutex_);
        peak_ = std::max(peak_, allocated_ += size);
        return {address, 0, size, alignment, device_, BP_MEMORY_SHARED};
    }

    DeviceBuffer import_host_memory(std::span<std::byte> /*memory*/) override { reject_import(); }

    void free(const DeviceBuffer& buffer) noexcept override {
        link_.heap().free(static_cast<std::byte*>(buffer.handle));
        const std::scoped_lock lock(mutex_);
        allocated_ -= buffer.size;
    }

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        expect_usable(to);
        HostMemory::copy_to_device(from, to, stream);
    }
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        expect_usable(from);
        HostMemory::copy_from_device(from, to, stream);
    }
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        expect_usable(from);
        expect_usable(to);
        HostMemory::copy_between(from, to, stream);
    }

    void synchronize() override { link_.call(calls::synchronize_device); }

    /// Adds these buffers to what the plugin has allocated itself. The two peaks need not have coincided.
    [[nodiscard]] MemoryInfo info() const override {
        MemoryInfo totals = link_.call(calls::memory_info);
        const std::scoped_lock lock(mutex_);
        if (totals.allocated_bytes) *totals.allocated_bytes += allocated_;
        if (totals.peak_allocated_bytes) *totals.peak_allocated_bytes += peak_;
        return totals;
    }

private:
    /// The address may be the server's invention, if that claims to allocate outputs.
    void expect_usable(const DeviceBuffer& buffer) const {
        link_.throw_if_lost();
        if (buffer.size > 0 &&
            !link_.heap().contains(address_of(buffer.handle) + buffer.offset, buffer.size)) {
            reject_foreign_memory();
        }
    }

    Link& link_;
    std::uint32_t device_;
    mutable std::mutex mutex_;
    std::uint64_t allocated_ = 0;
    std::uint64_t peak_ = 0;
};

/// Blocks of the heap that copies pass through. They are used again, since fresh pages cost faults.
class Staging {
public:
    explicit Staging(SharedHeap& heap) : heap_(heap) {}

    std::shared_ptr<std::byte> take(std::uint64_t size) {
        std::unique_lock lock(mutex_);
        if (auto found = spare_.lower_bound(size); found != spare_.end() && found->first / 2 <= size) {
            auto spare = spare_.extract(found);
            spare_bytes_ -= spare.key();
            lock.unlock();
            return lend(std::move(spare.mapped()), spare.key());
        }
        lock.unlock();
        return lend(heap_.allocate(size), size);
    }

private:
    static constexpr std::uint64_t most_spare_bytes = std::uint64_t{128} << 20U;
    static constexpr std::size_t most_spares = 256;

    std::shared_ptr<std::byte> lend(SharedHeap::Block block, std::uint64_t size) {
        return {block.release(), [this, size](std::byte* address) {
                    guarded(nullptr, [&] { take_back({address, {&heap_}}, size); });
                }};
    }

    void take_back(SharedHeap::Block block, std::uint64_t size) {
        if (size > most_spare_bytes) return;
        const std::scoped_lock lock(mutex_);
        if (spare_bytes_ + size > most_spare_bytes || spare_.size() >= most_spares) {
            spare_.clear();
            spare_bytes_ = 0;
        }
        spare_.emplace(size, std::move(block));
        spare_bytes_ += size;
    }

    SharedHeap& heap_;
    std::mutex mutex_;
    std::multimap<std::uint64_t, SharedHeap::Block> spare_;
    std::uint64_t spare_bytes_ = 0;
};

/// For a device that allocates its own buffers. The host only passes their handles back.
class OpaqueMemory final : public DeviceMemory {
public:
    explicit OpaqueMemory(Link& link) : link_(link), staging_(link.heap()) {}

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        return as_opaque(link_.call(calls::allocate, size, alignment));
    }

    DeviceBuffer import_host_memory(std::span<std::byte> /*memory*/) override { reject_import(); }

    void free(const DeviceBuffer& buffer) noexcept override { link_.call_quietly(calls::free, buffer); }

    /// Reads `from` at once. No queued work can still be writing it, since downloads are never left queued.
    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        expect_room(from.size(), to.size);
        RemoteStream* queue = queue_behind(stream);
        const std::shared_ptr<std::byte> staged = staging_.take(from.size());
        std::ranges::copy(from, staged.get());
        if (queue != nullptr) queue->keep(staged);
        link_.call(calls::copy_to_device, address_of(staged.get()), from.size(), to, id_of(queue));
    }

    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        expect_room(from.size, to.size());
        RemoteStream* queue = queue_behind(stream);
        const std::shared_ptr<std::byte> staged = staging_.take(from.size);
        if (queue != nullptr) queue->keep(staged);
        link_.call(calls::copy_from_device, from, address_of(staged.get()), id_of(queue));
        if (queue != nullptr) queue->synchronize();
        std::copy_n(staged.get(), from.size, to.begin());
    }

    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        link_.call(calls::copy_between, from, to, id_of(queue_behind(stream)));
    }

    [[nodiscard]] bool are_compatible(const DeviceBuffer& first, const DeviceBuffer& second) const override {
        // Another device's buffer is in another process.
        return first.device == second.device && link_.call(calls::are_compatible, first, second);
    }

    void synchronize() override { link_.call(calls::synchronize_device); }
    [[nodiscard]] MemoryInfo info() const override { return link_.call(calls::memory_info); }

private:
    RemoteStream* queue_behind(Stream* stream) const {
        return remote_behind<RemoteStream>(stream, link_, "stream");
    }

    Link& link_;
    Staging staging_;
};

}  // namespace

std::unique_ptr<DeviceMemory> make_remote_memory(Link& link, std::uint32_t device) {
    if (link.call(calls::works_in_heap)) return std::make_unique<HeapMemory>(link, device);
    return std::make_unique<OpaqueMemory>(link);
}

bool is_host_memory_of_a_child(const DeviceMemory& memory) {
    return dynamic_cast<const HeapMemory*>(&memory) != nullptr;
}

}  // namespace backplane::core::isolation
