#include "gpu_runtime/kernel_image.hpp"

#include "codegen/gpu/options.hpp"
#include "codegen/gpu/saved_program.hpp"
#include "common/release.hpp"

namespace backplane::codegen {

template <>
constexpr auto members_of<gpu_runtime::Binary> =
    std::tuple{&gpu_runtime::Binary::code, &gpu_runtime::Binary::resources};

}  // namespace backplane::codegen

namespace backplane::gpu_runtime {
namespace {

/// It changes with the bytes, and with what a kernel expects of its caller.
constexpr std::uint64_t format_version = 2;

std::vector<std::string> flags_of(const CompilationOptions& options) {
    std::vector<std::string> flags = options.flags;
    for (const std::string& define : options.defines) flags.push_back("-D" + define);
    for (const std::string& path : options.include_paths) flags.push_back("-I" + path);
    return flags;
}

}  // namespace

KernelImage compile_image(const Graph& subgraph, const Compiler& compiler, const std::string& architecture,
                          const CompilationOptions& options, const Services& services) {
    const Architecture kind = compiler.architecture_named(architecture);
    codegen::gpu::Tuning tuning = tuning_for(kind.target, options);
    tuning.offers_products =
        compiler.offers_products() && !codegen::gpu::is_chosen(options, products_key, "library", "generated");
    const auto print = std::bind_front(kind.print, options.precision);
    KernelImage image{generate_program(subgraph, tuning, print),
                      subgraph.values.size(),
                      architecture,
                      options.optimization_level,
                      compiler.offers_graphs() && !codegen::gpu::is_chosen(options, graphs_key, "on", "off"),
                      {}};
    image.binaries.resize(image.program.shaders.size());
    services.executor.parallel_for(image.binaries.size(), [&](std::size_t index) {
        services.cancellation.throw_if_requested();
        image.binaries[index] =
            compiler.compile(image.program.shaders[index].source, architecture, flags_of(options));
    });
    return image;
}

codegen::gpu::Report report_of(std::string name, const KernelImage& image) {
    std::vector<codegen::gpu::Resources> resources;
    resources.reserve(image.binaries.size());
    for (const Binary& binary : image.binaries) resources.push_back(binary.resources);
    return {std::move(name), image.program, resources};
}

KernelInfo describe_image(const KernelImage& image, const codegen::gpu::Report& report, bool with_source) {
    KernelInfo info = report.info(with_source);
    info.optimization_level = image.level;
    info.code_bytes = 0;
    for (const Binary& binary : image.binaries) *info.code_bytes += binary.code.size();
    return info;
}

std::vector<std::byte> serialize_image(const KernelImage& image) {
    codegen::ArchiveWriter archive;
    archive.write_each(format_version, this_release(), image.architecture, image.level, image.replays,
                       image.binaries);
    write_program(archive, image.program, image.subgraph_values);
    return codegen::seal(std::move(archive));
}

KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph) {
    codegen::ArchiveReader archive = codegen::unseal(bytes, format_version);
    expect_this_release(archive.read<std::string>());
    KernelImage image{.subgraph_values = subgraph.values.size()};
    archive.fill_each(image.architecture, image.level, image.replays, image.binaries);
    image.program = codegen::gpu::read_program(archive, subgraph);
    codegen::expect_well_formed(image.binaries.size() == image.program.shaders.size());
    return image;
}

}  // namespace backplane::gpu_runtime
