#include "vulkan/staging.hpp"

namespace backplane::vulkan {

Staging::Staging(const Device& device, Queue& queue)
    : device_(device), queue_(queue), pool_([&device](std::uint64_t capacity) {
          return Transfer{Buffer::on_host(device, capacity), Commands(device)};
      }) {}

std::shared_ptr<Staging::Transfer> Staging::borrow(std::uint64_t size) {
    if (pool_.is_exhausted()) queue_.wait(queue_.latest());
    return pool_.borrow(size);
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
    StagingPool<Transfer>::for_each_piece(from, [&](auto piece, std::uint64_t done) {
        const std::shared_ptr<Transfer> transfer = borrow(piece.size());
        std::ranges::copy(piece, transfer->buffer.bytes().begin());
        stream.submit({record(*transfer, transfer->buffer.start(), to + done, piece.size()), [transfer] {}});
    });
}

void Staging::download(const Region& from, std::span<std::byte> to, VulkanStream& stream) {
    StagingPool<Transfer>::for_each_piece(to, [&](auto piece, std::uint64_t done) {
        const std::shared_ptr<Transfer> transfer = borrow(piece.size());
        const auto deliver = [transfer, piece] {
            std::ranges::copy(transfer->buffer.bytes().first(piece.size()), piece.begin());
        };
        stream.submit(
            {record(*transfer, from + done, transfer->buffer.start(), piece.size()), deliver, piece});
    });
}

void Staging::copy(const Region& from, const Region& to, std::uint64_t size, VulkanStream& stream) {
    if (size == 0 || from == to) return;
    const std::shared_ptr<Transfer> transfer = borrow(0);
    stream.submit({record(*transfer, from, to, size), [transfer] {}});
}

}  // namespace backplane::vulkan
