#pragma once

#include <backplane/options.hpp>

#include "codegen/gpu/target.hpp"

namespace backplane::vulkan {

inline constexpr std::string_view indices_key = "indices";

/// For `HardwareCapability::options`.
inline std::vector<std::string> option_names(const codegen::gpu::Target& target) {
    std::vector<std::string> names{std::string(indices_key)};
    if (target.stores_16_bits || target.fragments) names.emplace_back("precision=fp16");
    return names;
}

inline codegen::gpu::Tuning tuning_for(const codegen::gpu::Target& target,
                                       const CompilationOptions& options) {
    codegen::gpu::Tuning tuning{target, options.optimization_level, options.precision == Precision::fp16};
    const auto given = options.provider_options.find(indices_key);
    if (given == options.provider_options.end() || given->second == "32") return tuning;
    if (given->second != "64")
        fail(ErrorCode::invalid_argument, "option 'indices' is '", given->second, "', not '32' or '64'");
    if (!target.has_int64)
        fail(ErrorCode::invalid_argument, "option indices=64 needs 64-bit integers, which the device lacks");
    tuning.index = DataType::i64;
    return tuning;
}

}  // namespace backplane::vulkan
