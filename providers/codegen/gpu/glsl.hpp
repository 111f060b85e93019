#pragma once

#include "codegen/gpu/target.hpp"

// Compute shaders for Vulkan.
//
// Binding 0 is a uniform buffer of 64-bit slots: the number of workgroups, the scalars, and then each
// buffer's address. The buffers are bindings 1 and up, unless `glsl_address_macro` is defined: then the
// addresses are used, which no limit on ranges or bindings holds back. Workgroups are numbered along
// x and then y.

namespace backplane::codegen::gpu {

inline constexpr std::string_view glsl_address_macro = "BY_ADDRESS";

/// What a device can be asked to keep in floats of one width. Otherwise Vulkan lets it drop them.
struct FloatControls {
    bool special_values = false;  ///< NaN, infinities and the sign of zero.
    bool subnormals = false;
    bool nearest = false;  ///< Rounding to nearest.
};

struct GlslTarget {
    Target target;
    FloatControls f32;
    FloatControls f64;
    bool hides_wide_constants =
        false;                     ///< Keeps the driver's compiler from rewriting 64-bit operations on them.
    bool f16_follows_f64 = false;  ///< The two must treat subnormals alike.
};

std::string print_glsl(const ir::Function& function, std::int64_t threads, const GlslTarget& device);

}  // namespace backplane::codegen::gpu
