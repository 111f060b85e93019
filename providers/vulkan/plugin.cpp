#include <backplane/sdk.hpp>

#include "vulkan/discovery.hpp"

BACKPLANE_EXPORT_PLUGIN(backplane::vulkan::VulkanDiscovery);
