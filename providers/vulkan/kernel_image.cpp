#include "vulkan/kernel_image.hpp"

#include "codegen/gpu/saved_program.hpp"
#include "common/release.hpp"
#include "vulkan/options.hpp"

namespace backplane::codegen {

template <>
constexpr auto members_of<vulkan::CompiledShader> =
    std::tuple{&vulkan::CompiledShader::by_binding, &vulkan::CompiledShader::by_address};
template <>
constexpr auto members_of<vulkan::ShaderCode> =
    std::tuple{&vulkan::ShaderCode::shaders, &vulkan::ShaderCode::pipeline_cache};

}  // namespace backplane::codegen

namespace backplane::vulkan {
namespace {

using codegen::gpu::GlslTarget;

/// It changes with the bytes, and with what a shader expects of its caller.
constexpr std::uint64_t format_version = 2;

std::string signature_of(const GlslTarget& device) {
    const codegen::gpu::Target& target = device.target;
    const auto [rows, columns, depth, alignment] =
        target.fragments.empty() ? codegen::gpu::FragmentShape{} : target.fragments.at(Precision::fp16);
    return concatenate(target.threads, ' ', target.subgroup, ' ', target.shared_bytes, ' ', rows, 'x',
                       columns, 'x', depth, ' ', target.has_int64, target.has_fp64, target.stores_8_bits,
                       target.stores_16_bits, device.f32.special_values, device.f32.subnormals,
                       device.f64.special_values, device.f64.subnormals, device.f32.nearest,
                       device.f64.nearest, device.hides_wide_constants);
}

}  // namespace

KernelImage generate_image(const Graph& subgraph, const GlslTarget& target,
                           const CompilationOptions& options) {
    const auto print = [&](const codegen::ir::Function& function, std::int64_t threads) {
        return print_glsl(function, threads, target);
    };
    KernelImage image{generate_program(subgraph, vulkan_tuning(target, options), print),
                      subgraph.values.size(),
                      signature_of(target),
                      options.optimization_level,
                      {}};
    image.code.shaders.resize(image.program.shaders.size());
    return image;
}

std::vector<std::byte> serialize_image(const KernelImage& image, const ShaderCode& code) {
    codegen::ArchiveWriter archive;
    archive.write_each(format_version, this_release(), image.target, image.level, code);
    write_program(archive, image.program, image.subgraph_values);
    return codegen::seal(std::move(archive));
}

KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph,
                              const GlslTarget& target) {
    codegen::ArchiveReader archive = codegen::unseal(bytes, format_version);
    expect_this_release(archive.read<std::string>());
    KernelImage image{.subgraph_values = subgraph.values.size()};
    archive.fill_each(image.target, image.level, image.code);
    if (image.target != signature_of(target))
        fail(ErrorCode::unsupported, "the kernel is for a device with other features");
    image.program = codegen::gpu::read_program(archive, subgraph);
    codegen::expect_well_formed(image.code.shaders.size() == image.program.shaders.size());
    return image;
}

}  // namespace backplane::vulkan
