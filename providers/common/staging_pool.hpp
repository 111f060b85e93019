#pragma once

#include <atomic>
#include <bit>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace backplane {

/// Lends the buffers through which copies to and from a device go. Any thread may use it.
template <typename Piece>
class StagingPool {
public:
    static constexpr std::uint64_t largest_piece = 8 << 20;

    /// `make` takes a capacity.
    explicit StagingPool(std::function<Piece(std::uint64_t)> make) : make_(std::move(make)) {}

    /// Enough is lent for the host to fill some pieces while the device empties others, so it is time to
    /// wait.
    [[nodiscard]] bool is_exhausted() const { return lent_bytes_ >= 4 * largest_piece; }

    /// It returns to the pool with its last owner.
    std::shared_ptr<Piece> borrow(std::uint64_t size) {
        constexpr std::uint64_t smallest_piece = 64 << 10;
        const std::uint64_t capacity = std::bit_ceil(std::max(size, smallest_piece));
        std::unique_lock lock(mutex_);
        auto found = idle_.find(capacity);
        if (found == idle_.end()) found = idle_.emplace(capacity, make_(capacity));
        auto node = idle_.extract(found);
        lock.unlock();
        Piece* piece = &node.mapped();
        lent_bytes_ += capacity;
        return {piece, [this, lent = std::move(node)](Piece*) mutable {
                    const std::scoped_lock returning(mutex_);
                    lent_bytes_ -= lent.key();
                    idle_.insert(std::move(lent));
                }};
    }

    /// Calls `copy` with each piece of `bytes` and its offset.
    template <typename Byte, typename Copy>
    static void for_each_piece(std::span<Byte> bytes, const Copy& copy) {
        for (std::uint64_t done = 0; done < bytes.size(); done += largest_piece)
            copy(bytes.subspan(done, std::min(largest_piece, bytes.size() - done)), done);
    }

private:
    std::function<Piece(std::uint64_t)> make_;
    std::mutex mutex_;
    std::multimap<std::uint64_t, Piece> idle_;
    std::atomic<std::uint64_t> lent_bytes_ = 0;
};

}  // namespace backplane
