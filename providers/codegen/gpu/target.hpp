#pragma once

#include <map>

#include <backplane/options.hpp>

#include "codegen/loop_ir.hpp"

namespace backplane::codegen::gpu {

/// A subgroup multiplies rows x depth by depth x columns, into f32.
struct FragmentShape {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    std::int64_t alignment = 16;  ///< Of each step along the depth in shared memory, in bytes.
};

/// What the generator knows about a GPU.
struct Target {
    std::int64_t threads = 256;     ///< Of a workgroup: 128 or 256.
    std::int64_t subgroup = 1;      ///< The threads that can shuffle values among them: a power of two.
    std::int64_t shared_bytes = 0;  ///< 16 KiB or more.
    std::map<Precision, FragmentShape> fragments;  ///< What its matrix units take.
    bool has_math_library = false;                 ///< See `ir::Abilities`.
    bool has_int64 = false;
    bool has_fp64 = false;
    bool stores_8_bits = false;
    bool stores_16_bits = false;
};

/// A target, and what the caller allows on it.
struct Tuning {
    Target target;
    int level = 2;
    Precision precision = Precision::model;
    bool is_aggressive = false;
    bool offers_products = false;  ///< To a vendor's library. See `LibraryProduct`.
    bool flushes_f32 = false;      ///< See `ir::Abilities`.
    bool flushes_f64 = false;
    /// GPUs have no 64-bit integer units, so i64 is only for tensors that need it.
    DataType index = DataType::i32;

    [[nodiscard]] bool fuses() const { return level >= 1; }
    /// What the operands of an f32 product may be kept as.
    [[nodiscard]] DataType factors() const {
        if (precision == Precision::fp16) return DataType::f16;
        return precision == Precision::bf16 ? DataType::bf16 : DataType::f32;
    }
    [[nodiscard]] ir::Abilities abilities() const {
        return {.saturates_casts = false,
                .has_math_library = target.has_math_library,
                .runs_on_many_threads = true,
                .flushes_f32 = flushes_f32,
                .flushes_f64 = flushes_f64,
                .index = index,
                .rounds_reliably = target.has_math_library};
    }
};

/// Those that matrix units can have.
inline const std::map<Precision, std::string_view> reduced_precisions{
    {Precision::tf32, "tf32"}, {Precision::bf16, "bf16"}, {Precision::fp16, "fp16"}};

}  // namespace backplane::codegen::gpu
