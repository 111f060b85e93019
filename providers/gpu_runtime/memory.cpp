#include "gpu_runtime/memory.hpp"

#include <cstring>

namespace backplane::gpu_runtime {
namespace {

/// Both drivers promise this.
constexpr std::uint64_t natural_alignment = 256;

Owned make_pool(const Device& device) {
    if (!device.facts.has_pools) return nullptr;
    const PoolProperties properties{.device = device.number};
    Owned pool =
        device.make("create a memory pool", &Functions::create_pool, &Functions::destroy_pool, &properties);
    std::uint64_t kept_bytes = device.facts.pool_keeps_bytes;
    device.call("create a memory pool", &Functions::set_pool_attribute, pool.get(), pool_release_threshold,
                &kept_bytes);
    return pool;
}

}  // namespace

GpuMemory::GpuMemory(const Device& device, Streams& streams, std::uint32_t index)
    : device_(device),
      streams_(streams),
      pool_(make_pool(device)),
      pool_queue_(device),
      staging_([&device](std::uint64_t capacity) { return device.make_pinned(capacity); }),
      allocated_(index) {}

Owned GpuMemory::obtain(Size size, std::string_view action) {
    Address start = 0;
    if (!pool_) {
        device_.call(action, &Functions::allocate, &start, size);
        return {std::bit_cast<Handle>(start),
                [this](Handle memory) { device_.attempt(&Functions::free, std::bit_cast<Address>(memory)); }};
    }
    device_.call(action, &Functions::allocate_from_pool, &start, size, pool_.get(), pool_queue_.stream());
    Owned pooled(std::bit_cast<Handle>(start), [this](Handle memory) {
        device_.attempt(&Functions::free_to_pool, std::bit_cast<Address>(memory), pool_queue_.stream());
    });
    // Any stream may be the first to use it.
    pool_queue_.synchronize();
    return pooled;
}

DeviceBuffer GpuMemory::allocate(std::uint64_t size, std::uint64_t alignment) {
    expect_alignment(alignment);
    const std::string action = concatenate("allocate ", size, " bytes");
    if (std::max(size, alignment) > INT64_MAX / 2) device_.driver.check(out_of_memory, action);
    const Size padded = std::max<std::uint64_t>(size, 1) + (alignment > natural_alignment ? alignment : 0);
    Owned memory = obtain(padded, action);
    const auto start = std::bit_cast<Address>(memory.get());
    void* handle = std::bit_cast<void*>((start + alignment - 1) / alignment * alignment);
    const std::scoped_lock lock(mutex_);
    allocations_.emplace(handle, Allocation{std::move(memory), size});
    return allocated_.add(handle, size, alignment);
}

void GpuMemory::free(const DeviceBuffer& buffer) noexcept {
    const std::scoped_lock lock(mutex_);
    if (const auto freed = allocations_.extract(buffer.handle)) allocated_.remove(freed.mapped().size);
}

std::shared_ptr<Owned> GpuMemory::borrow(std::uint64_t size, Queue& queue) {
    if (staging_.is_exhausted()) queue.wait();
    return staging_.borrow(size);
}

void GpuMemory::copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) {
    expect_room(from.size(), to.size);
    streams_.use(stream, [&](const std::shared_ptr<Queue>& queue) {
        queue->wait_until_filled(from);
        StagingPool<Owned>::for_each_piece(from, [&](auto piece, std::uint64_t done) {
            const std::shared_ptr<Owned> pinned = borrow(piece.size(), *queue);
            std::memcpy(pinned->get(), piece.data(), piece.size());
            device_.call("copy to the device", &Functions::upload, address_of(to) + done, pinned->get(),
                         piece.size(), queue->stream());
            queue->mark([pinned] {});
        });
    });
}

void GpuMemory::copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) {
    expect_room(from.size, to.size());
    streams_.use(stream, [&](const std::shared_ptr<Queue>& queue) {
        StagingPool<Owned>::for_each_piece(to.first(from.size), [&](auto piece, std::uint64_t done) {
            const std::shared_ptr<Owned> pinned = borrow(piece.size(), *queue);
            // Nothing may fail between the copy and its mark, or the buffer would be lent again while the
            // device fills it.
            std::function<void()> deliver = [pinned, piece] {
                std::memcpy(piece.data(), pinned->get(), piece.size());
            };
            device_.call("copy from the device", &Functions::download, pinned->get(), address_of(from) + done,
                         piece.size(), queue->stream());
            queue->mark(std::move(deliver), piece);
        });
    });
}

void GpuMemory::copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) {
    expect_room(from.size, to.size);
    if (from.size == 0 || address_of(from) == address_of(to)) return;
    streams_.use(stream, [&](const std::shared_ptr<Queue>& queue) {
        if (from.device == to.device) {
            device_.call("copy on the device", &Functions::copy, address_of(to), address_of(from), from.size,
                         queue->stream());
        } else {
            device_.call("copy from another device", &Driver::copy_from_peer, address_of(to), device_.number,
                         address_of(from), device_.driver.number_of(from.device), from.size, queue->stream());
        }
        queue->mark();
    });
}

bool GpuMemory::are_compatible(const DeviceBuffer& first, const DeviceBuffer& second) const {
    if (first.device == second.device) return true;
    const Driver& driver = device_.driver;
    int reaches = 0;
    driver.check(
        driver.reaches_peer(&reaches, driver.number_of(second.device), driver.number_of(first.device)),
        "describe a device");
    return reaches != 0;
}

MemoryInfo GpuMemory::info() const {
    MemoryInfo info;
    if (Size unused = 0, total = 0; device_.attempt(&Functions::memory_info, &unused, &total) == success)
        info = {total, unused};
    const std::scoped_lock lock(mutex_);
    info.allocated_bytes = allocated_.now();
    info.peak_allocated_bytes = allocated_.peak();
    return info;
}

}  // namespace backplane::gpu_runtime
