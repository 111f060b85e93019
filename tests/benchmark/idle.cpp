// A stand-in that takes every node and computes nothing, so that only the cost of calling it is left.

#include <backplane/sdk/export.hpp>
#include <backplane/sdk/single_device.hpp>

#include "idle_kernel.hpp"

namespace {

using namespace backplane;

class IdleProvider final : public CustomHardwareProvider {
public:
    static HardwareDevice describe() { return {.realization = Realization::stand_in}; }

    [[nodiscard]] std::string name() const override { return "idle"; }
    [[nodiscard]] HardwareCapability capability() const override { return {}; }
    [[nodiscard]] Support supports(const Graph&, const Node&, const CompilationOptions&) const override {
        return Support::native();
    }
    std::unique_ptr<CustomKernel> compile(const Graph&, const CompilationOptions&, const Services&) override {
        return std::make_unique<IdleKernel>();
    }
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(SingleDevice<IdleProvider>)
