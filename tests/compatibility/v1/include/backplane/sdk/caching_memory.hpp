#pragma once

#include <algorithm>
#include <bit>
#include <mutex>

#include <backplane/boundary.hpp>
#include <backplane/sdk/memory.hpp>

namespace backplane {

/// Keeps freed buffers for reuse, in front of a memory whose own calls are slow. Buffers keep the handles
/// and offsets that `device` gave them. Call `trim` before the driver closes.
class CachingMemory final : public DeviceMemory {
public:
    /// `device` must outlast this. Beyond `most_cached_bytes`, the buffers that were freed first go back.
    CachingMemory(DeviceMemory& device, std::uint64_t most_cached_bytes)
        : device_(device), most_cached_bytes_(most_cached_bytes) {}
    CachingMemory(const CachingMemory&) = delete;
    CachingMemory& operator=(const CachingMemory&) = delete;
    ~CachingMemory() override { trim(); }

    /// When the device is out of memory, empties the cache and asks again for no more than `size`.
    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        if (!std::has_single_bit(alignment)) {
            fail(ErrorCode::invalid_argument, "alignment ", alignment, " is not a power of two");
        }
        std::optional<Allocation> block = reuse(size, alignment);
        if (!block) block = obtain(size, alignment);
        try {
            const std::scoped_lock lock(mutex_);
            lent_.emplace(address_of(block->buffer), *block);
            allocated_bytes_ += size;
            peak_bytes_ = std::max(peak_bytes_, allocated_bytes_);
        } catch (...) {
            device_.free(block->buffer);
            throw;
        }
        block->buffer.size = size;
        return block->buffer;
    }

    void free(const DeviceBuffer& buffer) noexcept override { free_after(buffer, nullptr); }

    /// Frees a buffer that queued work still uses: it is neither reused nor given back until `last_use` is
    /// done. The event may be kept for longer than its stream lasts.
    void free_after(const DeviceBuffer& buffer, std::unique_ptr<Event> last_use) noexcept {
        std::unique_lock lock(mutex_);
        const auto lent = lent_.extract(address_of(buffer));
        if (lent.empty()) return;
        allocated_bytes_ -= buffer.size;
        Block block{lent.mapped(), std::move(last_use)};
        const bool is_kept =
            block.buffer.size <= most_cached_bytes_ && guarded(nullptr, [&] { keep(block); }) == BP_OK;
        lock.unlock();
        if (!is_kept) give_back(block);
        trim(most_cached_bytes_);
    }

    /// Gives cached buffers back to the device, oldest first, until at most `kept_bytes` remain.
    void trim(std::uint64_t kept_bytes = 0) noexcept {
        for (std::unique_lock lock(mutex_); cached_bytes_ > kept_bytes; lock.lock()) {
            const auto [age, size] = *sizes_by_age_.begin();
            Block oldest = take(cached_.find({size, age}));
            lock.unlock();
            give_back(oldest);
        }
    }

    [[nodiscard]] std::uint64_t cached_bytes() const {
        const std::scoped_lock lock(mutex_);
        return cached_bytes_;
    }

    /// What is cached counts as free, and what is allocated as callers asked for it.
    [[nodiscard]] MemoryInfo info() const override {
        MemoryInfo totals = device_.info();
        const std::scoped_lock lock(mutex_);
        totals.allocated_bytes = allocated_bytes_;
        totals.peak_allocated_bytes = peak_bytes_;
        if (totals.free_bytes) {
            totals.free_bytes =
                std::min(*totals.free_bytes + cached_bytes_, totals.total_bytes.value_or(UINT64_MAX));
        }
        return totals;
    }

    [[nodiscard]] bp_memory_space space() const override { return device_.space(); }
    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        device_.copy_to_device(from, to, stream);
    }
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        device_.copy_from_device(from, to, stream);
    }
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        device_.copy_between(from, to, stream);
    }
    [[nodiscard]] bool are_compatible(const DeviceBuffer& first, const DeviceBuffer& second) const override {
        return device_.are_compatible(first, second);
    }
    void synchronize() override { device_.synchronize(); }

private:
    struct Allocation {
        DeviceBuffer buffer;  ///< As the device gave it, which may be larger than was asked.
        std::uint64_t asked_size;
    };
    struct Block : Allocation {
        std::unique_ptr<Event> last_use;
    };
    using Address = std::pair<std::uintptr_t, std::uint64_t>;
    using Cache = std::map<std::pair<std::uint64_t, std::uint64_t>, Block>;  ///< By asked size, then age.

    static Address address_of(const DeviceBuffer& buffer) {
        return {std::bit_cast<std::uintptr_t>(buffer.handle), buffer.offset};
    }

    /// Four classes to each doubling waste less than a fifth of a block. No block is empty, since the
    /// addresses of empty ones need not differ.
    [[nodiscard]] std::uint64_t size_class(std::uint64_t size) const {
        constexpr std::uint64_t smallest = 256;
        if (size <= smallest) return smallest;
        if (size > std::min(most_cached_bytes_, UINT64_MAX / 2)) return size;
        const std::uint64_t step = std::bit_floor(size) / 4;
        return (size + step - 1) / step * step;
    }

    std::optional<Allocation> reuse(std::uint64_t size, std::uint64_t alignment) {
        const std::scoped_lock lock(mutex_);
        const auto end = cached_.upper_bound({size_class(size), UINT64_MAX});
        for (auto entry = cached_.lower_bound({size, 0}); entry != end; ++entry) {
            const Block& block = entry->second;
            if (block.buffer.alignment >= alignment && (!block.last_use || block.last_use->is_done()))
                return take(entry);
        }
        return std::nullopt;
    }

    Allocation obtain(std::uint64_t size, std::uint64_t alignment) {
        try {
            return {device_.allocate(size_class(size), alignment), size_class(size)};
        } catch (...) {
            if (report_current_exception(nullptr) != BP_OUT_OF_MEMORY) throw;
        }
        trim();
        const std::uint64_t least = std::max<std::uint64_t>(size, 1);
        return {device_.allocate(least, alignment), least};
    }

    /// Leaves `block` alone if it fails.
    void keep(Block& block) {
        const std::uint64_t size = block.buffer.size;
        const std::pair key{block.asked_size, ++frees_};
        std::map<std::uint64_t, std::uint64_t> index_entry{{key.second, key.first}};
        cached_.try_emplace(key, std::move(block));
        sizes_by_age_.merge(index_entry);
        cached_bytes_ += size;
    }

    Block take(Cache::iterator entry) {
        cached_bytes_ -= entry->second.buffer.size;
        sizes_by_age_.erase(entry->first.second);
        return std::move(cached_.extract(entry).mapped());
    }

    void give_back(Block& block) noexcept {
        // Work that failed has ended too, and its stream reports the failure.
        if (block.last_use) guarded(nullptr, [&] { block.last_use->wait(); });
        device_.free(block.buffer);
    }

    DeviceMemory& device_;
    std::uint64_t most_cached_bytes_;
    mutable std::mutex mutex_;
    std::map<Address, Allocation> lent_;
    Cache cached_;
    std::map<std::uint64_t, std::uint64_t> sizes_by_age_;
    std::uint64_t frees_ = 0;
    std::uint64_t cached_bytes_ = 0;
    std::uint64_t allocated_bytes_ = 0;
    std::uint64_t peak_bytes_ = 0;
};

}  // namespace backplane
