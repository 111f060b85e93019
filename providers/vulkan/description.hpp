#pragma once

#include <backplane/records.hpp>

#include "vulkan/physical_device.hpp"

namespace backplane::vulkan {

/// A device, with what this provider can do on it.
HardwareDevice describe_device(const PhysicalDevice& physical);

}  // namespace backplane::vulkan
