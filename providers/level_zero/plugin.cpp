#include <backplane/sdk.hpp>

#include "gpu_runtime/discovery.hpp"
#include "level_zero/driver.hpp"
#include "level_zero/ocloc.hpp"

namespace backplane::level_zero {
namespace {

class LevelZeroDiscovery final : public gpu_runtime::GpuDiscovery {
    std::unique_ptr<gpu_runtime::Driver> open_driver() override {
        return std::make_unique<LevelZeroDriver>();
    }
    std::unique_ptr<gpu_runtime::Compiler> open_compiler() override { return std::make_unique<Ocloc>(); }
    [[nodiscard]] std::vector<WantedLibrary> libraries() const override {
        return {wanted_loader(), Ocloc::wanted()};
    }
};

}  // namespace
}  // namespace backplane::level_zero

BACKPLANE_EXPORT_PLUGIN(backplane::level_zero::LevelZeroDiscovery);
