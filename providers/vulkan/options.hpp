#pragma once

#include <backplane/options.hpp>

#include "codegen/gpu/glsl.hpp"

namespace backplane::vulkan {

inline constexpr std::string_view indices_key = "indices";
inline constexpr std::string_view subnormals_key = "subnormals";

/// For `HardwareCapability::options`.
inline std::vector<std::string> option_names(const codegen::gpu::Target& target) {
    std::vector<std::string> names{std::string(indices_key), std::string(subnormals_key)};
    if (target.stores_16_bits || target.fragments) names.emplace_back("precision=fp16");
    return names;
}

/// Whether an option with two values has the one that is not the default.
inline bool is_chosen(const CompilationOptions& options, std::string_view key, std::string_view usual,
                      std::string_view other) {
    const auto given = options.provider_options.find(key);
    if (given == options.provider_options.end() || given->second == usual) return false;
    if (given->second != other)
        fail(ErrorCode::invalid_argument, "option '", key, "' is '", given->second, "', not '", usual,
             "' or '", other, "'");
    return true;
}

inline codegen::gpu::Tuning tuning_for(const codegen::gpu::GlslTarget& device,
                                       const CompilationOptions& options) {
    const bool keeps_subnormals = !is_chosen(options, subnormals_key, "keep", "flush");
    const bool has_wide_indices = is_chosen(options, indices_key, "32", "64");
    if (has_wide_indices && !device.target.has_int64)
        fail(ErrorCode::invalid_argument, "option indices=64 needs 64-bit integers, which the device lacks");
    return {.target = device.target,
            .level = options.optimization_level,
            .allows_fp16 = options.precision == Precision::fp16,
            .flushes_f32 = keeps_subnormals && !device.f32.subnormals,
            .flushes_f64 = keeps_subnormals && !device.f64.subnormals,
            .index = has_wide_indices ? DataType::i64 : DataType::i32};
}

}  // namespace backplane::vulkan
