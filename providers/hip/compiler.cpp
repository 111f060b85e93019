#include "hip/compiler.hpp"

#include <cstring>
#include <regex>
#include <set>

#include <dlfcn.h>

#include <backplane/suggestion.hpp>

#include "gpu_runtime/runtime_compiler.hpp"

namespace backplane::hip {
namespace {

using gpu_runtime::Result;
using gpu_runtime::Size;

/// hiprtc crashes on any other. Only the library behind it can list them, and without that the result is
/// empty.
std::set<std::string> known_architectures(const gpu_runtime::RuntimeCompiler& compiler) {
    compiler.start();
    std::set<std::string> names;
    for (const char* file : {"libamd_comgr.so.3", "libamd_comgr.so.2"}) {
        void* library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
        if (library == nullptr) continue;
        const auto count = reinterpret_cast<Result (*)(Size*)>(dlsym(library, "amd_comgr_get_isa_count"));
        const auto name_of =
            reinterpret_cast<Result (*)(Size, const char**)>(dlsym(library, "amd_comgr_get_isa_name"));
        Size total = 0;
        if (count == nullptr || name_of == nullptr || count(&total) != gpu_runtime::success) continue;
        for (Size index = 0; index < total; ++index) {
            const char* triple = "";
            name_of(index, &triple);
            if (const char* name = std::strstr(triple, "gfx")) names.emplace(name);
        }
    }
    return names;
}

class Hiprtc final : public gpu_runtime::Compiler {
public:
    [[nodiscard]] std::string plugin() const override { return "hip"; }
    [[nodiscard]] std::string vendor() const override { return "AMD"; }
    [[nodiscard]] std::string version() const override { return compiler_.version(); }

    /// HIP has waves of 32 from gfx10 on.
    [[nodiscard]] gpu_runtime::Architecture architecture_named(const std::string& name) const override {
        std::smatch match;
        if (!std::regex_match(name, match, std::regex(R"(gfx(\d{1,2})[0-9a-f]{2})")))
            fail(ErrorCode::invalid_argument, "'", name, "' is no architecture of HIP, such as gfx942");
        if (!known_.empty() && !known_.contains(name))
            fail(ErrorCode::unsupported, "this hiprtc does not know ", name, '.',
                 suggestion_for(name, known_), " It has ", list_text(known_));
        return gpu_runtime::in_cuda_cpp({std::stoi(match.str(1)) >= 10 ? 32 : 64, "__shfl_xor({}, {})",
                                         codegen::gpu::hip_matrix_units(name)});
    }

    [[nodiscard]] gpu_runtime::Binary compile(const std::string& source, const std::string& architecture,
                                              std::vector<std::string> flags) const override {
        flags.insert(flags.begin(), {"--offload-arch=" + architecture, "-ffp-contract=off",
                                     "-Rpass-analysis=kernel-resource-usage"});
        auto [code, log] = compiler_.compile(source, flags);
        return {std::move(code),
                gpu_runtime::figures_in(log, {{"registers", R"( VGPRs: (\d+))"},
                                              {"shared_bytes", R"(LDS Size \[bytes/block\]: (\d+))"},
                                              {"spilled_registers", R"(VGPRs Spill: (\d+))"}})};
    }

private:
    gpu_runtime::RuntimeCompiler compiler_{SharedLibrary(wanted_compiler()), "hiprtc", "Code"};
    std::set<std::string> known_ = known_architectures(compiler_);
};

}  // namespace

WantedLibrary wanted_compiler() {
    return {"the compiler",
            "BACKPLANE_HIPRTC",
            {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"},
            "Install ROCm"};
}

std::unique_ptr<gpu_runtime::Compiler> open_compiler() {
    return std::make_unique<Hiprtc>();
}

}  // namespace backplane::hip
