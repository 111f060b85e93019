#include <backplane/sdk/export.hpp>

namespace {

using namespace backplane;

class Unplugged final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override {
        return {{.name = "Outsider's card", .status = DeviceStatus::offline, .status_reason = "unplugged"}};
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t /*index*/) override {
        fail(ErrorCode::unavailable, "unplugged");
    }
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(Unplugged);
