#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <span>

// What the queues of devices have in common.

namespace backplane {

/// Stands for a queue's work up to some point. The first is 1.
using Ticket = std::uint64_t;

/// The first failure of some work. It is used under its queue's lock.
class Outcome {
public:
    /// Inside a `catch`.
    void note_failure(Ticket ticket) noexcept {
        if (failure_) return;
        failure_ = std::current_exception();
        failed_at_ = ticket;
    }
    /// Null if the work up to `ticket` has not failed.
    [[nodiscard]] std::exception_ptr failure_up_to(Ticket ticket) const noexcept {
        return failed_at_ <= ticket ? failure_ : nullptr;
    }

private:
    std::exception_ptr failure_;
    Ticket failed_at_ = 0;
};

inline bool overlap(std::span<const std::byte> first, std::span<const std::byte> second) {
    return std::less()(first.data(), second.data() + second.size()) &&
           std::less()(second.data(), first.data() + first.size());
}

}  // namespace backplane
