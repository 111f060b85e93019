#pragma once

#include "gpu_runtime/vendor.hpp"

namespace backplane::level_zero {

/// Ends the name of an architecture whose kernels may use 64-bit floats, which some of Intel's GPUs lack.
inline constexpr std::string_view with_fp64 = "+fp64";

/// Comes before a native binary in `Binary::code`, since Level Zero needs to be told.
using BinarySize = std::uint64_t;

WantedLibrary wanted_compiler();
/// ocloc, from OpenCL C to native binaries. An architecture is what it takes as a device: a name
/// such as "dg2", or a PCI device id such as "0x56a0".
std::unique_ptr<gpu_runtime::Compiler> open_compiler();

}  // namespace backplane::level_zero
