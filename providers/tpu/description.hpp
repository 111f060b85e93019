#pragma once

#include "tpu/client.hpp"

namespace backplane::tpu {

/// What the plugin can do. A TPU has f64 only as a less precise imitation, which it leaves out.
HardwareCapability capability_of(bool is_tpu);
HardwareDevice describe_device(const Client& client, std::uint32_t index);

/// Such as "TPU v5 lite".
std::string kind_of(const Api& api, PJRT_DeviceDescription* description);
std::int64_t id_of(const Api& api, PJRT_DeviceDescription* description);

}  // namespace backplane::tpu
