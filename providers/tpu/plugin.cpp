#include <backplane/sdk.hpp>

#include "tpu/provider.hpp"

BACKPLANE_EXPORT_PLUGIN(backplane::tpu::TpuDiscovery);
