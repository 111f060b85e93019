#include "isolation/channel.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/spin.hpp"

namespace backplane::core::isolation {
namespace {

constexpr auto host = static_cast<std::uint32_t>(Side::host);
constexpr auto server = static_cast<std::uint32_t>(Side::server);
constexpr std::uint32_t abandoned = 2;

/// Longer than a sleeping thread takes to wake, or else two that once slept would go on missing each other.
constexpr std::chrono::microseconds patience{100};
/// Stops a broken server from filling the host's memory.
constexpr std::size_t longest_message = std::size_t{1} << 32U;

std::uint32_t index_of(Side side) {
    return static_cast<std::uint32_t>(side);
}

std::uint32_t peer_of(Side side) {
    return side == Side::host ? server : host;
}

}  // namespace

bool Channel::is_mine(std::uint32_t turn) const {
    return (turn == host) == (side_ == Side::host);
}

bool Channel::spin() const {
    // On one processor, spinning only keeps the other side from answering.
    if (mailbox_.processor[peer_of(side_)] == sched_getcpu()) return is_my_turn();
    return spin_until([this] { return is_my_turn(); }, patience);
}

bool Channel::sleep(std::optional<std::chrono::milliseconds> longest) const {
    const std::int64_t milliseconds = longest ? longest->count() : 0;
    const timespec timeout{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
    std::atomic<std::uint32_t>& is_asleep = mailbox_.is_asleep[index_of(side_)];
    is_asleep = 1;
    // The waits of std::atomic have no time limit, and do not reach across processes.
    if (const std::uint32_t turn = mailbox_.turn; !is_mine(turn)) {
        syscall(SYS_futex, &mailbox_.turn, FUTEX_WAIT, turn, longest ? &timeout : nullptr);
    }
    is_asleep = 0;
    return is_my_turn();
}

bool Channel::post(MessageKind kind, std::span<const std::byte> piece) const {
    std::ranges::copy(piece, mailbox_.bytes.begin());
    mailbox_.kind.store(kind, std::memory_order_relaxed);
    mailbox_.size.store(static_cast<std::uint32_t>(piece.size()), std::memory_order_relaxed);
    mailbox_.processor[index_of(side_)].store(sched_getcpu(), std::memory_order_relaxed);
    std::uint32_t mine = index_of(side_);
    if (!mailbox_.turn.compare_exchange_strong(mine, peer_of(side_))) return false;
    if (mailbox_.is_asleep[peer_of(side_)] != 0) syscall(SYS_futex, &mailbox_.turn, FUTEX_WAKE, 1);
    return true;
}

MessageKind Channel::collect(Bytes& message) const {
    const MessageKind kind = mailbox_.kind;
    const std::size_t size = mailbox_.size;
    const bool fits = kind == MessageKind::part ? size == Mailbox::capacity : size <= Mailbox::capacity;
    if (!fits || message.size() + size > longest_message) throw MalformedMessage();
    message.insert(message.end(), mailbox_.bytes.begin(), mailbox_.bytes.begin() + size);
    return kind;
}

bool Channel::abandon() const {
    std::uint32_t expected = server;
    return mailbox_.turn.compare_exchange_strong(expected, abandoned);
}

void Channel::hand_back() const {
    mailbox_.turn = host;
}

}  // namespace backplane::core::isolation
