#pragma once

#include "common/activity.hpp"
#include "vulkan/clock.hpp"
#include "vulkan/driver.hpp"
#include "vulkan/memory.hpp"

namespace backplane::vulkan {

/// What the kernels of one opened device share.
struct Backend : Activity {
    Backend(std::shared_ptr<const Driver> its_driver, PhysicalDevice its_physical, std::uint32_t index)
        : driver(std::move(its_driver)),
          physical(std::move(its_physical)),
          device(physical),
          queue(device),
          memory(device, queue, index) {}

    [[nodiscard]] bool is_lost() const { return queue.is_lost(); }

    const std::shared_ptr<const Driver> driver;
    const PhysicalDevice physical;
    Device device;
    Queue queue;
    VulkanMemory memory;
    Clock clock;  ///< Only for `Submission::finish`, which the queue calls one at a time.
};

}  // namespace backplane::vulkan
