#pragma once

#include <backplane/sdk/services.hpp>

#include "gpu_runtime/vendor.hpp"

namespace backplane::gpu_runtime {

inline constexpr std::string_view products_key = "products";
inline constexpr std::string_view graphs_key = "graphs";

/// All that compiling gives, before anything is loaded.
struct KernelImage {
    codegen::gpu::Program program;
    std::size_t subgraph_values = 0;  ///< The values after these are the generator's own.
    std::string architecture;
    int level = 0;
    bool replays = true;
    std::vector<Binary> binaries;  ///< By shader.
};

KernelImage compile_image(const Graph& subgraph, const Compiler& compiler, const std::string& architecture,
                          const CompilationOptions& options, const Services& services);

/// The image must outlast it.
codegen::gpu::Report report_of(std::string name, const KernelImage& image);
KernelInfo describe_image(const KernelImage& image, const codegen::gpu::Report& report, bool with_source);

std::vector<std::byte> serialize_image(const KernelImage& image);
KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph);

}  // namespace backplane::gpu_runtime
