#pragma once

// Which devices a compilation starts.

#include "runtime/runtime.hpp"

namespace backplane::core {

using Devices = std::vector<std::shared_ptr<Device>>;

/// What a caller requires of every device that computes for it.
struct Promises {
    bool exact = false;
    bool deterministic = false;

    /// Why the device is passed over. Empty if it is not.
    [[nodiscard]] std::string objection_to(const Device& device) const;
};

/// Those of a priority list. "auto" ends with the first device that makes the promises.
Devices open_wanted(Runtime& runtime, const std::string& names, std::uint64_t needed_bytes,
                    const Promises& promises);
/// Those that `auto` would pick to compute in the host's memory.
Devices open_host_devices(Runtime& runtime);
/// Null if it is denied.
std::shared_ptr<Device> open_interpreter(Runtime& runtime);

}  // namespace backplane::core
