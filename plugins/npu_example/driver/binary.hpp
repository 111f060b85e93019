#pragma once

#include "driver/program.hpp"

// The saved form of a program: a header with a version and a checksum, the instructions, then the weights.

namespace npu {

std::vector<std::byte> encode(const Program& program, std::span<const std::byte> weights);

/// Throws unless the binary is of this version, intact, and stays inside its areas. The checksum finds
/// damage, not forgery: a binary is code, and needs the same trust.
Program decode(std::span<const std::byte> binary);

/// For people to read.
std::string listing(const Program& program);

}  // namespace npu
