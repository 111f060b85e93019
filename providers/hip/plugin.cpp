#include <backplane/sdk.hpp>

#include "gpu_runtime/discovery.hpp"
#include "hip/compiler.hpp"
#include "hip/driver.hpp"

namespace backplane::hip {
namespace {

class HipDiscovery final : public gpu_runtime::GpuDiscovery {
public:
    HipDiscovery() : GpuDiscovery({open_driver, open_compiler, {wanted_driver(), wanted_compiler()}}) {}
};

}  // namespace
}  // namespace backplane::hip

BACKPLANE_EXPORT_PLUGIN(backplane::hip::HipDiscovery);
