#include "vulkan/stream.hpp"

namespace backplane::vulkan {
namespace {

struct VulkanEvent final : Event {
    VulkanEvent(Queue& its_queue, std::shared_ptr<Outcome> its_outcome, Ticket its_ticket)
        : queue(its_queue), outcome(std::move(its_outcome)), ticket(its_ticket) {}

    [[nodiscard]] bool is_done() const override { return queue.is_done(ticket); }
    void wait() override {
        queue.wait(ticket);
        if (const std::exception_ptr failure = queue.failure_of(*outcome, ticket))
            std::rethrow_exception(failure);
    }

    Queue& queue;
    std::shared_ptr<Outcome> outcome;
    Ticket ticket;
};

}  // namespace

std::unique_ptr<Event> VulkanStream::record() {
    return std::make_unique<VulkanEvent>(queue_, outcome_, last_);
}

void VulkanStream::wait_for(Event& event) {
    const auto& earlier = static_cast<VulkanEvent&>(event);
    submit({.finish = [outcome = earlier.outcome, ticket = earlier.ticket] {
        if (const std::exception_ptr failure = outcome->failure_up_to(ticket))
            std::rethrow_exception(failure);
    }});
}

void VulkanStream::synchronize() {
    queue_.wait(last_);
    if (const std::exception_ptr failure = queue_.failure_of(*outcome_, last_)) {
        // Events that were recorded before keep the old one.
        outcome_ = std::make_shared<Outcome>();
        std::rethrow_exception(failure);
    }
}

}  // namespace backplane::vulkan
