#pragma once

#include <backplane/options.hpp>

#include "codegen/gpu/glsl.hpp"
#include "codegen/gpu/program.hpp"
#include "vulkan/compiler.hpp"

namespace backplane::vulkan {

/// A shader's two forms, each empty until it is needed. See glsl.hpp.
struct CompiledShader {
    SpirV by_binding;
    SpirV by_address;
};

/// What the compilers have made of a program's shaders so far.
struct ShaderCode {
    std::vector<CompiledShader> shaders;
    std::string pipeline_cache;  ///< The driver's own bytes. It ignores those of another driver.
};

/// All of a kernel that can be saved.
struct KernelImage {
    codegen::gpu::Program program;
    std::size_t subgraph_values = 0;  ///< The values after these are the generator's own.
    std::string target;               ///< All that the program assumes of a device.
    int level = 0;
    ShaderCode code;
};

/// It leaves compiling the shaders to `Pipelines`.
KernelImage generate_image(const Graph& subgraph, const codegen::gpu::GlslTarget& target,
                           const CompilationOptions& options);

/// Takes `code` in place of the image's own, and leaves out the subgraph's weights.
std::vector<std::byte> serialize_image(const KernelImage& image, const ShaderCode& code);
KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph,
                              const codegen::gpu::GlslTarget& target);

}  // namespace backplane::vulkan
