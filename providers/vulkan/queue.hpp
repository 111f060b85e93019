#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "common/queued_work.hpp"
#include "vulkan/device.hpp"

namespace backplane::vulkan {

struct Submission {
    VkCommandBuffer commands = VK_NULL_HANDLE;  ///< Without any, it only keeps `finish` in order.
    /// The host's share, such as reading results. It is called in order, by a thread that waits for this or
    /// later work, and must not use the queue.
    std::function<void()> finish = {};
    std::span<const std::byte> fills = {};  ///< Host memory that `finish` writes.
};

/// The device's one queue, which all streams share. A ticket is a value of its timeline semaphore. Any thread
/// may use it.
class Queue {
public:
    explicit Queue(const Device& device);
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    ~Queue();

    Ticket submit(Submission submission, std::shared_ptr<Outcome> outcome);
    [[nodiscard]] Ticket latest() const { return submitted_; }
    /// The last submission that has yet to fill some of `memory`; 0 if there is none.
    [[nodiscard]] Ticket last_to_fill(std::span<const std::byte> memory) const;

    /// Also after a loss, when nothing more will happen.
    [[nodiscard]] bool is_done(Ticket ticket);
    /// Throws only if the device is lost.
    void wait(Ticket ticket);
    /// For destructors: afterwards the work up to `ticket` uses nothing any more.
    void drain(Ticket ticket) noexcept;
    /// The failure up to `ticket`, which must have been waited for. It may be null.
    [[nodiscard]] std::exception_ptr failure_of(const Outcome& outcome, Ticket ticket) const;

    [[nodiscard]] bool is_lost() const { return is_lost_; }

private:
    struct Pending {
        Ticket ticket;
        Submission submission;
        std::shared_ptr<Outcome> outcome;
    };

    void check_for_loss(VkResult result, std::string_view action);

    const Device& device_;
    VkQueue queue_ = VK_NULL_HANDLE;
    Owned<VkSemaphore> timeline_;
    mutable std::mutex mutex_;
    std::deque<Pending> pending_;
    std::atomic<Ticket> submitted_ = 0;
    std::atomic<bool> is_lost_ = false;
};

}  // namespace backplane::vulkan
