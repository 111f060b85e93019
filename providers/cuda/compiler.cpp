#include "cuda/compiler.hpp"

#include <regex>

#include "gpu_runtime/runtime_compiler.hpp"

namespace backplane::cuda {
namespace {

class Nvrtc final : public gpu_runtime::Compiler {
public:
    [[nodiscard]] std::string plugin() const override { return "cuda"; }
    [[nodiscard]] std::string vendor() const override { return "NVIDIA"; }
    [[nodiscard]] std::string version() const override { return compiler_.version(); }
    [[nodiscard]] bool offers_products() const override { return true; }
    [[nodiscard]] gpu_runtime::Architecture architecture_named(const std::string& name) const override {
        return gpu_runtime::in_cuda_cpp({32, "__shfl_xor_sync(0xffffffffu, {}, {})",
                                         codegen::gpu::cuda_matrix_units(compute_capability(name))});
    }

    /// Machine code loads on a driver that is older than the compiler, which PTX does not.
    [[nodiscard]] gpu_runtime::Binary compile(const std::string& source, const std::string& architecture,
                                              std::vector<std::string> flags) const override {
        flags.insert(flags.begin(),
                     {"--gpu-architecture=" + architecture, "--fmad=false", "--ptxas-options=-v"});
        auto [code, log] = compiler_.compile(source, flags);
        return {std::move(code),
                gpu_runtime::figures_in(log, {{"registers", R"(Used (\d+) registers)"},
                                              {"shared_bytes", R"((\d+) bytes smem)"},
                                              {"spilled_bytes", R"((\d+) bytes spill stores)"}})};
    }

private:
    gpu_runtime::RuntimeCompiler compiler_{SharedLibrary(wanted_compiler()), "nvrtc", "CUBIN"};
};

}  // namespace

int compute_capability(const std::string& architecture) {
    std::smatch match;
    if (!std::regex_match(architecture, match, std::regex(R"(sm_(\d{2,3}))")))
        fail(ErrorCode::invalid_argument, "'", architecture, "' is no architecture of CUDA, such as sm_90");
    return std::stoi(match.str(1));
}

/// The code of an older compiler loads on a newer driver, but not the reverse.
WantedLibrary wanted_compiler() {
    return {"the compiler",
            "BACKPLANE_NVRTC",
            {"libnvrtc.so.12", "libnvrtc.so.13", "libnvrtc.so"},
            "Install NVRTC"};
}

std::unique_ptr<gpu_runtime::Compiler> open_compiler() {
    return std::make_unique<Nvrtc>();
}

}  // namespace backplane::cuda
