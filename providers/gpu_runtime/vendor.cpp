#include "gpu_runtime/vendor.hpp"

#include "common/device_loss.hpp"
#include "common/sysfs.hpp"

namespace backplane::gpu_runtime {

bool is_fatal(Result result) {
    // An error of the memory's code, an illegal address, a timeout, a destroyed context, a trap of any kind,
    // and the unknown.
    constexpr std::array fatal{214, 700, 702, context_lost, 710, 714, 715, 716, 717, 718, 719, 999};
    return std::ranges::count(fatal, result) != 0;
}

Telemetry Driver::telemetry(const HardwareDevice& device) const {
    return read_gpu_sensors(device.pci_address);
}

void Driver::check(Result result, std::string_view action) const {
    if (result == success) return;
    const std::string cause = concatenate("the driver could not ", action, ": ", text_of(result));
    if (is_fatal(result)) fail_as_lost(cause);
    fail(result == out_of_memory ? ErrorCode::out_of_memory : ErrorCode::internal, cause);
}

int Driver::number_of(std::uint32_t index) const {
    int number = 0;
    check(get_device(&number, static_cast<int>(index)), "find a device");
    return number;
}

int Driver::read_attribute(int which, int device) const {
    int value = 0;
    check(attribute(&value, which, device), "describe a device");
    return value;
}

}  // namespace backplane::gpu_runtime
