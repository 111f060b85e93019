#pragma once

#include "codegen/gpu/glsl.hpp"
#include "codegen/gpu/options.hpp"

namespace backplane::vulkan {

inline constexpr std::string_view subnormals_key = "subnormals";

inline codegen::gpu::Tuning vulkan_tuning(const codegen::gpu::GlslTarget& device,
                                          const CompilationOptions& options) {
    codegen::gpu::Tuning tuning = tuning_for(device.target, options);
    const bool keeps_subnormals = !codegen::gpu::is_chosen(options, subnormals_key, "keep", "flush");
    tuning.flushes_f32 = keeps_subnormals && !device.f32.subnormals;
    tuning.flushes_f64 = keeps_subnormals && !device.f64.subnormals;
    return tuning;
}

}  // namespace backplane::vulkan
