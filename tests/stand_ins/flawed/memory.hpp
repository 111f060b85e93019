#pragma once

#include "queue.hpp"

namespace flawed {

/// Memory that the host can address too. Each buffer has a margin, so that a stray write crashes nothing and
/// only a check that looks for it finds it.
class Memory final : public DeviceMemory {
public:
    [[nodiscard]] bp_memory_space space() const override { return BP_MEMORY_SHARED; }

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        const std::scoped_lock lock(mutex_);
        if (!std::has_single_bit(alignment))
            fail(ErrorCode::invalid_argument, "the alignment is not a power of two");
        std::uint64_t granted = size;
        if (size > capacity - allocated_) {
            pass_through("exhaustion");
            if (!has("succeeds_on_exhaustion"))
                fail(ErrorCode::out_of_memory, "cannot allocate ", size, " bytes");
            granted = 0;
        }
        const std::uint64_t kept_alignment = has("misaligned") ? 16 : alignment;
        const std::uint64_t room = granted + (2 * margin) + (2 * alignment);
        Block block{std::make_shared_for_overwrite<std::byte[]>(room), granted};
        std::byte* start = block.storage.get() + margin;
        start += (alignment - (reinterpret_cast<std::uintptr_t>(start) % alignment)) % alignment;
        start += kept_alignment % alignment;
        if (has("overlapping")) overlap_another(start, block);
        blocks_.emplace(start, std::move(block));
        allocated_ += granted;
        return {start, 0, size, alignment, 0, BP_MEMORY_SHARED};
    }

    DeviceBuffer import_host_memory(std::span<std::byte> memory) override {
        if (has("import_allocates")) return allocate(memory.size(), 1);
        return {memory.data(), 0, memory.size(), 1, 0, BP_MEMORY_SHARED};
    }

    void free(const DeviceBuffer& buffer) noexcept override {
        const std::scoped_lock lock(mutex_);
        const auto found = blocks_.find(static_cast<std::byte*>(buffer.handle));
        if (found == blocks_.end() || has("leaks_memory")) return;
        allocated_ -= found->second.size;
        blocks_.erase(found);
    }

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        // As an engine that moves whole words would.
        if (has("short_copy")) from = from.first(from.size() / 4 * 4);
        QueueStream::submit(stream, [=] { std::ranges::copy(from, copied_bytes(to).begin()); });
    }

    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        QueueStream::submit(stream, [=] { std::ranges::copy(copied_bytes(from), to.begin()); });
    }

    void synchronize() override {
        const std::scoped_lock lock(queues_mutex_);
        if (has("synchronize_waits_for_nothing")) return;
        for (const std::weak_ptr<Queue>& known : queues_) {
            if (const std::shared_ptr<Queue> queue = known.lock()) queue->advance(queue->submitted());
        }
    }

    [[nodiscard]] MemoryInfo info() const override {
        const std::scoped_lock lock(mutex_);
        return {.total_bytes = capacity, .free_bytes = capacity - allocated_, .allocated_bytes = allocated_};
    }

    std::shared_ptr<Queue> make_queue() {
        const std::scoped_lock lock(queues_mutex_);
        auto queue = std::make_shared<Queue>();
        queues_.push_back(queue);
        return queue;
    }

private:
    static constexpr std::uint64_t capacity = 64U << 20U;
    static constexpr std::uint64_t margin = 64;

    struct Block {
        std::shared_ptr<std::byte[]> storage;
        std::uint64_t size = 0;
    };

    static std::span<std::byte> copied_bytes(DeviceBuffer buffer) {
        if (has("copy_ignores_offset")) buffer.offset = 0;
        return {host_address(buffer), buffer.size};
    }

    /// As a pool would that hands out a block which is still in use.
    void overlap_another(std::byte*& start, Block& block) const {
        for (const auto& [other_start, other] : blocks_) {
            if (other.size < block.size) continue;
            start = other_start;
            block.storage = other.storage;
        }
    }

    mutable std::mutex mutex_;
    std::multimap<std::byte*, Block> blocks_;
    std::uint64_t allocated_ = 0;
    std::mutex queues_mutex_;
    std::vector<std::weak_ptr<Queue>> queues_;
};

}  // namespace flawed
