#pragma once

#include <cstdint>

#include <backplane/options.hpp>

#include "codegen/loop_ir.hpp"

namespace backplane::codegen::cpu {

/// What the schedules need to know about a processor.
struct Machine {
    int vector_bytes = 16;
    int vector_registers = 16;
    std::int64_t private_cache_bytes = std::int64_t{512} << 10;  ///< The largest cache of one core.
    ir::Abilities abilities = {};
    std::optional<ir::ByteSigns> byte_products = {};  ///< If set, bytes are multiplied four to a lane.
    bool has_matrix_unit = false;                     ///< See `ir::MatrixStep`.
    int most_lanes = 1024;  ///< Of any value: a power of two, and a register or more.

    [[nodiscard]] int f32_lanes() const { return vector_bytes / 4; }
};

/// The techniques that an optimisation level turns on.
struct Tuning {
    Machine machine;
    int level = 2;
    bool winograd = true;                    ///< Tiled 3x3 convolutions may use Winograd's algorithm.
    Precision precision = Precision::model;  ///< For products with large weights.

    [[nodiscard]] bool fuses() const { return level >= 1; }
    [[nodiscard]] bool vectorizes() const { return level >= 1; }
    /// Matrix products and convolutions run in register tiles over packed weights.
    [[nodiscard]] bool tiles() const { return level >= 2; }
    /// Loops take several vectors at a time, and a pass over a row reuses what earlier ones computed.
    [[nodiscard]] bool unrolls() const { return level >= 2; }
};

}  // namespace backplane::codegen::cpu
