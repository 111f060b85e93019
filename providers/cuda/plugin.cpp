#include <regex>

#include <backplane/sdk.hpp>

#include "codegen/gpu/cuda_cpp.hpp"
#include "gpu_runtime/provider.hpp"
#include "gpu_runtime/runtime_compiler.hpp"

namespace backplane::cuda {
namespace {

using gpu_runtime::Handle;
using gpu_runtime::Result;

/// The numbers of `CUdevice_attribute`.
enum Attribute : std::uint8_t {
    multiprocessors = 16,
    is_integrated = 18,
    major_capability = 75,
    minor_capability = 76,
    has_pools = 115
};

/// 90 for sm_90.
int capability_of(const std::string& architecture) {
    std::smatch match;
    if (!std::regex_match(architecture, match, std::regex(R"(sm_(\d{2,3}))")))
        fail(ErrorCode::invalid_argument, "'", architecture, "' is no architecture of CUDA, such as sm_90");
    return std::stoi(match.str(1));
}

class Nvrtc final : public gpu_runtime::Compiler {
public:
    [[nodiscard]] std::string version() const override { return compiler_.version(); }
    [[nodiscard]] std::int64_t subgroup_of(const std::string& architecture) const override {
        capability_of(architecture);
        return 32;
    }
    [[nodiscard]] codegen::gpu::Printer printer() const override { return codegen::gpu::print_cuda; }

    /// Machine code loads on a driver that is older than the compiler, which PTX does not.
    [[nodiscard]] gpu_runtime::Binary compile(const std::string& source, const std::string& architecture,
                                              std::vector<std::string> flags) const override {
        flags.insert(flags.begin(),
                     {"--gpu-architecture=" + architecture, "--fmad=false", "--ptxas-options=-v"});
        auto [code, log] = compiler_.compile(source, flags);
        return {std::move(code),
                gpu_runtime::resources_in(
                    log, {R"(Used (\d+) registers)", R"((\d+) bytes smem)", R"((\d+ bytes) spill stores)"})};
    }

private:
    gpu_runtime::RuntimeCompiler compiler_{
        {"BACKPLANE_NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}, "Install NVRTC"},
        "nvrtc",
        "CUBIN"};
};

class CudaDriver final : public gpu_runtime::Driver {
public:
    CudaDriver() {
        const SharedLibrary library("BACKPLANE_CUDA_DRIVER", {"libcuda.so.1"}, "Install the NVIDIA driver");
#define BACKPLANE_FIND(name, cuda, hip, parameters) library.find(name, #cuda);
        BACKPLANE_GPU_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
        library.find(error_text_, "cuGetErrorString");
        library.find(retain_, "cuDevicePrimaryCtxRetain");
        library.find(release_, "cuDevicePrimaryCtxRelease_v2");
        library.find(push_, "cuCtxPushCurrent_v2");
        library.find(pop_, "cuCtxPopCurrent_v2");
    }

    [[nodiscard]] std::string plugin() const override { return "cuda"; }
    [[nodiscard]] std::string vendor() const override { return "NVIDIA"; }

    [[nodiscard]] std::string version() const override {
        int number = 0;
        check(driver_version(&number), "tell its version");
        return concatenate("CUDA ", number / 1000, '.', number % 1000 / 10);
    }

    [[nodiscard]] std::string text_of(Result result) const override {
        const char* text = nullptr;
        return error_text_(result, &text) == gpu_runtime::success ? text : concatenate("error ", result);
    }

    [[nodiscard]] gpu_runtime::DeviceFacts facts_of(int device) const override {
        return {concatenate("sm_", read_attribute(major_capability, device),
                            read_attribute(minor_capability, device)),
                read_attribute(multiprocessors, device), read_attribute(is_integrated, device) != 0,
                read_attribute(has_pools, device) != 0};
    }

    [[nodiscard]] bool runs_on(const std::string& compiled_for, const std::string& device) const override {
        return capability_of(compiled_for) / 10 == capability_of(device) / 10 &&
               capability_of(compiled_for) <= capability_of(device);
    }

    /// The primary context is the one that the CUDA runtime uses, and with it the host's other libraries.
    [[nodiscard]] gpu_runtime::Entrance open(int device) const override {
        Handle retained = nullptr;
        check(retain_(&retained, device), "open the device");
        const std::shared_ptr<void> context(retained, [this, device](Handle) { release_(device); });
        return [this, context]() -> std::function<void()> {
            if (push_(context.get()) != gpu_runtime::success) return [] {};
            return [this] {
                Handle popped = nullptr;
                pop_(&popped);
            };
        };
    }

private:
    Result (*error_text_)(Result, const char**) = nullptr;
    Result (*retain_)(Handle*, int) = nullptr;
    Result (*release_)(int) = nullptr;
    Result (*push_)(Handle) = nullptr;
    Result (*pop_)(Handle*) = nullptr;
};

class CudaDiscovery final : public gpu_runtime::GpuDiscovery {
    gpu_runtime::Vendor open_libraries() override {
        return {std::make_unique<CudaDriver>(), std::make_unique<Nvrtc>()};
    }
};

}  // namespace
}  // namespace backplane::cuda

BACKPLANE_EXPORT_PLUGIN(backplane::cuda::CudaDiscovery);
