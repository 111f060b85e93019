#pragma once

#include <deque>
#include <mutex>

#include "common/queued_work.hpp"
#include "gpu_runtime/device.hpp"

namespace backplane::gpu_runtime {

/// One of the driver's streams, with the work that the host owes when the device has done its own.
/// One thread at a time adds to it, and any may wait.
class Queue {
public:
    explicit Queue(const Device& device) : Queue(device, device.make_stream()) {}
    Queue(const Device& device, Owned stream) : device_(device), stream_(std::move(stream)) {}
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    ~Queue() { drain(); }

    [[nodiscard]] Handle stream() const { return stream_.get(); }

    /// Marks all that is on the stream. `finish` is called in order, by a thread that waits for this or later
    /// work, and `fills` is host memory that it writes.
    Ticket mark(std::function<void()> finish = {}, std::span<const std::byte> fills = {});
    /// Waits for the work that has yet to fill some of `memory`.
    void wait_until_filled(std::span<const std::byte> memory);

    [[nodiscard]] bool is_done(Ticket ticket);
    /// Throws only if the driver fails. All work that is left has then failed too.
    void wait(Ticket ticket = UINT64_MAX);
    /// For destructors: afterwards no work uses anything.
    void drain() noexcept;

    /// That of the work since the last `synchronize`.
    [[nodiscard]] std::shared_ptr<const Outcome> outcome() const;
    void throw_failure(const Outcome& outcome, Ticket ticket) const;
    /// Waits, and throws the first failure since the last call.
    void synchronize();

private:
    struct Pending {
        Ticket ticket = 0;
        Owned event;
        std::function<void()> finish;
        std::span<const std::byte> fills;
    };

    // These need the lock, and `abandon` an exception that is being handled.
    void finish_up_to(Ticket ticket);
    void abandon() noexcept;

    const Device& device_;
    Owned stream_;
    mutable std::mutex mutex_;
    std::deque<Pending> pending_;
    std::vector<Owned> idle_events_;
    Ticket marks_ = 0;
    std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
};

}  // namespace backplane::gpu_runtime
