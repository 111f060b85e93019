#include <backplane/sdk.hpp>

#include "vulkan/provider.hpp"

BACKPLANE_EXPORT_PLUGIN(backplane::vulkan::VulkanDiscovery);
