#include "vulkan/queue.hpp"

#include <ranges>

#include <backplane/boundary.hpp>

namespace backplane::vulkan {

Queue::Queue(const Device& device) : device_(device) {
    device.vk.vkGetDeviceQueue(device.handle(), device.physical.queue_family, 0, &queue_);
    const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                         .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    timeline_ = device.make(device.vk.vkCreateSemaphore, device.vk.vkDestroySemaphore,
                            VkSemaphoreCreateInfo{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type});
}

Queue::~Queue() {
    drain(submitted_);
}

/// The caller holds the mutex.
void Queue::check_for_loss(VkResult result, std::string_view action) {
    if (result == VK_ERROR_DEVICE_LOST && !is_lost_.exchange(true)) {
        // Once this returns, Vulkan counts nothing as in use.
        device_.vk.vkDeviceWaitIdle(device_.handle());
        pending_.clear();
    }
    check(is_lost_ ? VK_ERROR_DEVICE_LOST : result, action);
}

Ticket Queue::submit(Submission submission, std::shared_ptr<Outcome> outcome) {
    const std::scoped_lock lock(mutex_);
    check_for_loss(VK_SUCCESS, "submit work");
    const Ticket ticket = submitted_ + 1;
    const VkCommandBufferSubmitInfo commands{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
                                             .commandBuffer = submission.commands};
    const VkSemaphoreSubmitInfo signal{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                       .semaphore = timeline_.get(),
                                       .value = ticket,
                                       .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    const VkSubmitInfo2 info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
                             .commandBufferInfoCount = submission.commands != VK_NULL_HANDLE ? 1U : 0U,
                             .pCommandBufferInfos = &commands,
                             .signalSemaphoreInfoCount = 1,
                             .pSignalSemaphoreInfos = &signal};
    pending_.push_back({ticket, std::move(submission), std::move(outcome)});
    const VkResult result = device_.vk.vkQueueSubmit2(queue_, 1, &info, VK_NULL_HANDLE);
    if (result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST) pending_.pop_back();
    check_for_loss(result, "submit work");
    return submitted_ = ticket;
}

Ticket Queue::last_to_fill(std::span<const std::byte> memory) const {
    const std::scoped_lock lock(mutex_);
    for (const Pending& work : std::views::reverse(pending_)) {
        if (overlap(work.submission.fills, memory)) return work.ticket;
    }
    return 0;
}

bool Queue::is_done(Ticket ticket) {
    Ticket reached = 0;
    if (!is_lost_ &&
        device_.vk.vkGetSemaphoreCounterValue(device_.handle(), timeline_.get(), &reached) == VK_SUCCESS &&
        reached < ticket)
        return false;
    drain(ticket);
    return true;
}

void Queue::wait(Ticket ticket) {
    VkSemaphore timeline = timeline_.get();
    const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                   .semaphoreCount = 1,
                                   .pSemaphores = &timeline,
                                   .pValues = &ticket};
    VkResult result =
        is_lost_ ? VK_ERROR_DEVICE_LOST : device_.vk.vkWaitSemaphores(device_.handle(), &info, UINT64_MAX);
    const std::scoped_lock lock(mutex_);
    // The caller may free its memory once it hears of a failure, so no work may be left pending by one.
    if (result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST)
        result =
            device_.vk.vkDeviceWaitIdle(device_.handle()) == VK_SUCCESS ? VK_SUCCESS : VK_ERROR_DEVICE_LOST;
    for (; result == VK_SUCCESS && !pending_.empty() && pending_.front().ticket <= ticket;
         pending_.pop_front()) {
        const Pending& work = pending_.front();
        try {
            if (work.submission.finish) work.submission.finish();
        } catch (...) {
            work.outcome->note_failure(work.ticket);
            // A wait may succeed on a lost device, which then shows only when results are read.
            if (report_current_exception(nullptr) == BP_DEVICE_LOST) result = VK_ERROR_DEVICE_LOST;
        }
    }
    check_for_loss(result, "finish its work");
}

void Queue::drain(Ticket ticket) noexcept {
    guarded(nullptr, [&] { wait(ticket); });
}

std::exception_ptr Queue::failure_of(const Outcome& outcome, Ticket ticket) const {
    const std::scoped_lock lock(mutex_);
    return outcome.failure_up_to(ticket);
}

}  // namespace backplane::vulkan
