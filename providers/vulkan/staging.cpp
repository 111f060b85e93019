#include "vulkan/staging.hpp"

#include <bit>

namespace backplane::vulkan {
namespace {

constexpr std::uint64_t smallest_piece = 64 << 10;
constexpr std::uint64_t largest_piece = 8 << 20;
/// Enough for the host to fill some pieces while the device empties others.
constexpr std::uint64_t most_borrowed_bytes = 4 * largest_piece;

}  // namespace

std::shared_ptr<Staging::Transfer> Staging::borrow(std::uint64_t size) {
    const std::uint64_t capacity = std::bit_ceil(std::max(size, smallest_piece));
    if (borrowed_bytes_ + capacity > most_borrowed_bytes) queue_.wait(queue_.latest());
    std::unique_ptr<Transfer> transfer;
    {
        const std::scoped_lock lock(mutex_);
        const auto found =
            std::ranges::find(idle_, capacity, [](const auto& idle) { return idle->buffer.bytes().size(); });
        if (found != idle_.end()) {
            transfer = std::move(*found);
            idle_.erase(found);
        } else {
            // Returning it must not fail.
            idle_.reserve(++transfers_);
            transfer = std::make_unique<Transfer>(Buffer::on_host(device_, capacity), Commands(device_));
        }
    }
    borrowed_bytes_ += capacity;
    return {transfer.release(), [this, capacity](Transfer* returned) {
                const std::scoped_lock lock(mutex_);
                idle_.emplace_back(returned);
                borrowed_bytes_ -= capacity;
            }};
}

VkCommandBuffer Staging::record(Transfer& transfer, const Region& from, const Region& to,
                                std::uint64_t size) const {
    const VkBufferCopy range{from.offset, to.offset, size};
    transfer.commands.record(
        [&] { device_.vk.vkCmdCopyBuffer(transfer.commands.handle(), from.buffer, to.buffer, 1, &range); });
    return transfer.commands.handle();
}

void Staging::upload(std::span<const std::byte> from, const Region& to, VulkanStream& stream) {
    if (const Ticket download = queue_.last_to_fill(from); download != 0) queue_.wait(download);
    for (std::uint64_t done = 0; done < from.size(); done += largest_piece) {
        const std::span piece = from.subspan(done, std::min(largest_piece, from.size() - done));
        const std::shared_ptr<Transfer> transfer = borrow(piece.size());
        std::ranges::copy(piece, transfer->buffer.bytes().begin());
        stream.submit({record(*transfer, transfer->buffer.start(), to + done, piece.size()), [transfer] {}});
    }
}

void Staging::download(const Region& from, std::span<std::byte> to, VulkanStream& stream) {
    for (std::uint64_t done = 0; done < to.size(); done += largest_piece) {
        const std::span piece = to.subspan(done, std::min(largest_piece, to.size() - done));
        const std::shared_ptr<Transfer> transfer = borrow(piece.size());
        const auto deliver = [transfer, piece] {
            std::ranges::copy(transfer->buffer.bytes().first(piece.size()), piece.begin());
        };
        stream.submit(
            {record(*transfer, from + done, transfer->buffer.start(), piece.size()), deliver, piece});
    }
}

void Staging::copy(const Region& from, const Region& to, std::uint64_t size, VulkanStream& stream) {
    if (size == 0 || from == to) return;
    const std::shared_ptr<Transfer> transfer = borrow(0);
    stream.submit({record(*transfer, from, to, size), [transfer] {}});
}

}  // namespace backplane::vulkan
