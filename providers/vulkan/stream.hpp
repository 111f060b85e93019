#pragma once

#include <backplane/sdk/stream.hpp>

#include "vulkan/queue.hpp"

namespace backplane::vulkan {

/// The queue keeps all work in order, so a stream only tells its own failures from others'.
class VulkanStream final : public Stream {
public:
    explicit VulkanStream(Queue& queue) : queue_(queue) {}
    VulkanStream(const VulkanStream&) = delete;
    VulkanStream& operator=(const VulkanStream&) = delete;
    ~VulkanStream() override { queue_.drain(last_); }

    Ticket submit(Submission submission) { return last_ = queue_.submit(std::move(submission), outcome_); }

    std::unique_ptr<Event> record() override;
    void wait_for(Event& event) override;
    void synchronize() override;

private:
    Queue& queue_;
    std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
    Ticket last_ = 0;
};

/// Calls `work` with the caller's stream or, if there is none, with one that it then waits for.
template <typename Work>
void on_stream(Queue& queue, Stream* stream, const Work& work) {
    if (stream != nullptr) return work(static_cast<VulkanStream&>(*stream));
    VulkanStream own(queue);
    work(own);
    own.synchronize();
}

}  // namespace backplane::vulkan
