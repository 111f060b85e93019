#include <backplane/sdk.hpp>

#include "tpu/discovery.hpp"

BACKPLANE_EXPORT_PLUGIN(backplane::tpu::TpuDiscovery);
