#include <backplane/sdk.hpp>

#include "cpu/provider.hpp"

BACKPLANE_EXPORT_PLUGIN(backplane::cpu::CpuDiscovery);
