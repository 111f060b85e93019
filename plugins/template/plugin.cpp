// The device. Its kernels are in kernels.cpp, which is much quicker to compile.

#include <backplane/sdk.hpp>
#include <backplane/sdk/per_operation.hpp>

#include "kernels.hpp"

namespace {

using namespace backplane;

// It computes in the host's memory. Override memory() and create_stream() if the device has its own.
class Provider final : public PerOperationProvider {
public:
    Provider() : PerOperationProvider(BACKPLANE_PLUGIN_NAME, claims()) {
        for (OperationKernel& kernel : kernels()) add(std::move(kernel));
    }

    // Look for your driver here. If it is missing, fail(ErrorCode::unavailable, "what to install").
    static HardwareDevice describe() {
        HardwareDevice device;
        device.name = "Kernels on the host";
        device.vendor = "Your name";
        // `--device auto` leaves software devices alone. Say `hardware` once that does the work.
        device.realization = Realization::software;
        return device;
    }

private:
    // `backplane conform` checks these. The operations and types follow from the kernels.
    static HardwareCapability claims() {
        HardwareCapability capability;
        capability.deterministic = true;
        return capability;
    }
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(SingleDevice<Provider>)
