#pragma once

#include "conformance/trial.hpp"

// Trials of several operations, which a device may fuse.

namespace backplane::core::conformance {

/// The layers that networks are made of. The first is two dense layers on any number of rows.
std::vector<Trial> layer_trials(DataType type, Rig& rig);

/// A random chain of what the device takes, with shared operands and several outputs. Absent if it takes no
/// step.
std::optional<Trial> random_chain(DataType type, Rig& rig);

}  // namespace backplane::core::conformance
