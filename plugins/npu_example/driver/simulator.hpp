#pragma once

#include "driver/program.hpp"

// What stands in for the silicon.

namespace npu {

struct Counters {
    std::uint64_t multiply_accumulates = 0;
    std::uint64_t bytes_moved = 0;  ///< Every operand once, and the result.
    /// On a made-up chip that in each cycle does 1,024 multiply-accumulates and moves 64 bytes.
    std::uint64_t cycles = 0;
};

using Areas = std::span<const std::span<std::byte>>;

Counters simulate(const Instruction& instruction, Areas areas);

}  // namespace npu
