#pragma once

#include <filesystem>

#include "tpu/pjrt.hpp"

namespace backplane::tpu {

/// Whether one of the PCI devices that Linux lists in this folder is a TPU.
bool has_tpu(const std::filesystem::path& pci_devices = "/sys/bus/pci/devices");

/// The library that BACKPLANE_PJRT_LIBRARY names, or else libtpu. Fails with `ErrorCode::unavailable`.
/// Only compiling for a topology does without a TPU.
const Api& open_library(bool only_compiles);

}  // namespace backplane::tpu
