#pragma once

#include <memory>
#include <span>

#include "runtime/device.hpp"

// A model may be split over devices with different options, so each gets only those that it declares.

namespace backplane::core {

/// `options` without those that the device does not list in `HardwareCapability::options`.
CompilationOptions options_for(const Device& device, CompilationOptions options);

/// Throws if one of the options would reach none of the devices.
void expect_options_honoured(const CompilationOptions& options,
                             std::span<const std::shared_ptr<Device>> devices);

}  // namespace backplane::core
