#pragma once

#include <filesystem>

#include <backplane/records.hpp>

#include "tpu/pjrt.hpp"

namespace backplane::tpu {

inline constexpr const char* pci_folder = "/sys/bus/pci/devices";

/// Whether one of the PCI devices that Linux lists in this folder is a TPU.
bool has_tpu(const std::filesystem::path& pci_devices = pci_folder);

/// The library that BACKPLANE_PJRT_LIBRARY names, or else libtpu. Fails with `ErrorCode::unavailable`.
/// Only compiling for a topology does without a TPU.
const Api& open_library(bool only_compiles);
/// It loads no library that `open_library` would not.
Lookup look_for_library();

}  // namespace backplane::tpu
