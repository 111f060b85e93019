#include "vulkan/compiler.hpp"

#include <cstring>
#include <memory>

#include "codegen/gpu/glsl.hpp"

#define BACKPLANE_SHADERC(name) find<decltype(shaderc_##name)>("shaderc_" #name)

namespace backplane::vulkan {
namespace {

template <typename Object>
auto owning(Object* object, void (*release)(Object*)) {
    if (object == nullptr) fail(ErrorCode::out_of_memory, "shaderc is out of memory");
    return std::unique_ptr<Object, void (*)(Object*)>(object, release);
}

}  // namespace

WantedLibrary wanted_compiler() {
    return {"the shader compiler",
            "BACKPLANE_SHADERC",
            {"libshaderc.so.1", "libshaderc_shared.so.1"},
            "Install shaderc"};
}

ShaderCompiler::ShaderCompiler() : library_(wanted_compiler()) {
    // glslang keeps its tables only while a compiler exists, and they take longer to make than most shaders.
    [[maybe_unused]] static auto* const keeps_tables = BACKPLANE_SHADERC(compiler_initialize)();
}

std::string ShaderCompiler::version() const {
    unsigned version = 0;
    unsigned revision = 0;
    BACKPLANE_SHADERC(get_spv_version)(&version, &revision);
    return concatenate("shaderc for SPIR-V ", version >> 16U, '.', (version >> 8U) & 0xFFU, " revision ",
                       revision);
}

SpirV ShaderCompiler::compile(const std::string& source, bool by_address) const {
    const auto compiler =
        owning(BACKPLANE_SHADERC(compiler_initialize)(), BACKPLANE_SHADERC(compiler_release));
    // It does not optimise: every driver does that again.
    const auto options =
        owning(BACKPLANE_SHADERC(compile_options_initialize)(), BACKPLANE_SHADERC(compile_options_release));
    BACKPLANE_SHADERC(compile_options_set_target_env)(options.get(), shaderc_target_env_vulkan,
                                                      shaderc_env_version_vulkan_1_3);
    constexpr std::string_view macro = codegen::gpu::glsl_address_macro;
    if (by_address)
        BACKPLANE_SHADERC(compile_options_add_macro_definition)(options.get(), macro.data(), macro.size(),
                                                                nullptr, 0);
    const auto result =
        owning(BACKPLANE_SHADERC(compile_into_spv)(compiler.get(), source.data(), source.size(),
                                                   shaderc_compute_shader, "shader", "main", options.get()),
               BACKPLANE_SHADERC(result_release));
    if (BACKPLANE_SHADERC(result_get_compilation_status)(result.get()) != shaderc_compilation_status_success)
        fail(ErrorCode::compile_failed, "shaderc refused a generated shader: ",
             BACKPLANE_SHADERC(result_get_error_message)(result.get()));
    SpirV words(BACKPLANE_SHADERC(result_get_length)(result.get()) / sizeof(std::uint32_t));
    std::memcpy(words.data(), BACKPLANE_SHADERC(result_get_bytes)(result.get()),
                std::span(words).size_bytes());
    return words;
}

}  // namespace backplane::vulkan
