#pragma once

#include <backplane/options.hpp>

#include "codegen/gpu/target.hpp"

namespace backplane::codegen::gpu {

inline constexpr std::string_view indices_key = "indices";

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

inline Tuning tuning_for(const Target& target, const CompilationOptions& options) {
    const bool has_wide_indices = is_chosen(options, indices_key, "32", "64");
    if (has_wide_indices && !target.has_int64)
        fail(ErrorCode::invalid_argument, "option indices=64 needs 64-bit integers, which the device lacks");
    return {.target = target,
            .level = options.optimization_level,
            .precision = options.precision,
            .is_aggressive = options.aggressive,
            .index = has_wide_indices ? DataType::i64 : DataType::i32};
}

}  // namespace backplane::codegen::gpu
