#include <backplane/sdk.hpp>

#include "gpu_runtime/discovery.hpp"
#include "level_zero/compiler.hpp"
#include "level_zero/driver.hpp"
#include "level_zero/loader.hpp"

namespace backplane::level_zero {
namespace {

class LevelZeroDiscovery final : public gpu_runtime::GpuDiscovery {
public:
    LevelZeroDiscovery() : GpuDiscovery({open_driver, open_compiler, {wanted_loader(), wanted_compiler()}}) {}
};

}  // namespace
}  // namespace backplane::level_zero

BACKPLANE_EXPORT_PLUGIN(backplane::level_zero::LevelZeroDiscovery);
