#pragma once

#include <array>
#include <atomic>
#include <chrono>

#include "isolation/wire.hpp"

namespace backplane::core::isolation {

enum class MessageKind : std::uint32_t {
    request,
    result,
    failure,   ///< A code and a text.
    progress,  ///< A stage, what is done and the total. The call goes on after a receipt.
    part,      ///< Fills the mailbox. More of the same message follows a receipt.
    receipt,
};

enum class Side : std::uint32_t { host, server };

/// Either side gives back the memory of a larger one after the call.
inline constexpr std::size_t largest_kept_message = std::size_t{1} << 20U;

/// Shared memory through which one thread of each side takes turns.
struct Mailbox {
    static constexpr std::size_t capacity = std::size_t{60} << 10U;

    std::atomic<std::uint32_t> turn = 0;  ///< A `Side`, unless the call is abandoned.
    std::array<std::atomic<std::uint32_t>, 2> is_asleep{};
    std::array<std::atomic<std::int32_t>, 2> processor{-1, -1};  ///< Where each side last ran.
    std::atomic<std::uint32_t> is_cancelled = 0;
    std::atomic<MessageKind> kind = MessageKind::receipt;
    std::atomic<std::uint32_t> size = 0;
    std::array<std::byte, capacity> bytes;
};

/// One side's end of a mailbox. The host has the first turn.
class Channel {
public:
    Channel(Mailbox& mailbox, Side side) : mailbox_(mailbox), side_(side) {}

    [[nodiscard]] Mailbox& mailbox() const { return mailbox_; }
    [[nodiscard]] bool is_my_turn() const { return is_mine(mailbox_.turn); }

    /// Waits for some microseconds without a system call, if that can help. True if the turn came.
    [[nodiscard]] bool spin() const;
    /// True if the turn came. It may return early.
    [[nodiscard]] bool sleep(std::optional<std::chrono::milliseconds> longest) const;

    /// Passes the turn with a message of any size. `wait` returns once the turn is back. False if the call
    /// has been abandoned.
    [[nodiscard]] bool send(MessageKind kind, std::span<const std::byte> message, const auto& wait) const {
        for (; message.size() > Mailbox::capacity; message = message.subspan(Mailbox::capacity)) {
            if (!post(MessageKind::part, message.first(Mailbox::capacity))) return false;
            wait();
        }
        return post(kind, message);
    }

    /// Copies the next message, so that the other side cannot change it while it is read.
    MessageKind receive(Bytes& message, const auto& wait) const {
        for (message.clear();;) {
            wait();
            if (const MessageKind kind = collect(message); kind != MessageKind::part) return kind;
            if (!post(MessageKind::receipt, {})) throw MalformedMessage();
        }
    }

    /// For the host: stops listening to this call, unless a message has just come. True if it did.
    [[nodiscard]] bool abandon() const;
    /// For the server: gives the turn back after an abandoned call has ended.
    void hand_back() const;

private:
    [[nodiscard]] bool is_mine(std::uint32_t turn) const;
    [[nodiscard]] bool post(MessageKind kind, std::span<const std::byte> piece) const;
    MessageKind collect(Bytes& message) const;

    Mailbox& mailbox_;
    Side side_;
};

}  // namespace backplane::core::isolation
