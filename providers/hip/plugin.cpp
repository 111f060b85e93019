#include <cstring>
#include <regex>

#include <dlfcn.h>

#include <backplane/sdk.hpp>

#include "gpu_runtime/discovery.hpp"
#include "gpu_runtime/runtime_compiler.hpp"

namespace backplane::hip {
namespace {

using gpu_runtime::Address;
using gpu_runtime::Handle;
using gpu_runtime::Result;
using gpu_runtime::Size;

/// The numbers of `hipDeviceAttribute_t`.
enum Attribute : std::uint8_t { is_integrated = 16, multiprocessors = 63, has_pools = 88 };

/// `hipDeviceProp_t` as it was before HIP 6, which the function without a version in its name still fills.
struct alignas(8) Properties {
    std::array<char, 396> before;
    std::array<char, 256> architecture;
    std::array<char, 140> after;
};

WantedLibrary wanted_runtime() {
    return {"the runtime",
            "BACKPLANE_HIP_RUNTIME",
            {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"},
            "Install ROCm"};
}

WantedLibrary wanted_compiler() {
    return {"the compiler",
            "BACKPLANE_HIPRTC",
            {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"},
            "Install ROCm"};
}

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
            fail(ErrorCode::unsupported, "this hiprtc does not know ", name, ". It has ", list_text(known_));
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

class HipDriver final : public gpu_runtime::Driver {
public:
    HipDriver() {
        const SharedLibrary library(wanted_runtime());
#define BACKPLANE_FIND(name, cuda, hip, parameters) library.find(name, #hip);
        BACKPLANE_GPU_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
        library.find(error_text_, "hipGetErrorString");
        library.find(properties_, "hipGetDeviceProperties");
        library.find(current_, "hipGetDevice");
        library.find(make_current_, "hipSetDevice");
        library.find(copy_from_peer_, "hipMemcpyPeerAsync");
    }

    [[nodiscard]] std::string version() const override {
        int number = 0;
        check(driver_version(&number), "tell its version");
        return concatenate("HIP ", number / 10'000'000, '.', number / 100'000 % 100, '.', number % 100'000);
    }

    [[nodiscard]] std::string text_of(Result result) const override { return error_text_(result); }

    [[nodiscard]] gpu_runtime::DeviceFacts facts_of(int device) const override {
        Properties properties{};
        check(properties_(&properties, device), "describe a device");
        // Code that names none of the features after the colon runs with any of them.
        const std::string name = properties.architecture.data();
        return {name.substr(0, name.find(':')), read_attribute(multiprocessors, device),
                read_attribute(is_integrated, device) != 0, read_attribute(has_pools, device) != 0,
                UINT64_MAX};  // With ROCm 7.2, pools that give memory back are reported to lose contents.
    }

    [[nodiscard]] bool runs_on(const std::string& compiled_for, const std::string& device) const override {
        return compiled_for == device;
    }

    [[nodiscard]] gpu_runtime::Entrance open(int device) const override {
        return [this, device]() -> std::function<void()> {
            int before = device;
            current_(&before);
            make_current_(device);
            return [this, before] { make_current_(before); };
        };
    }

    [[nodiscard]] Result copy_from_peer(Address to, int device, Address from, int peer, Size size,
                                        Handle stream) const override {
        return copy_from_peer_(to, device, from, peer, size, stream);
    }

private:
    Result (*copy_from_peer_)(Address, int, Address, int, Size, Handle) = nullptr;
    const char* (*error_text_)(Result) = nullptr;
    Result (*properties_)(Properties*, int) = nullptr;
    Result (*current_)(int*) = nullptr;
    Result (*make_current_)(int) = nullptr;
};

class HipDiscovery final : public gpu_runtime::GpuDiscovery {
    std::unique_ptr<gpu_runtime::Driver> open_driver() override { return std::make_unique<HipDriver>(); }
    std::unique_ptr<gpu_runtime::Compiler> open_compiler() override { return std::make_unique<Hiprtc>(); }
    [[nodiscard]] std::vector<WantedLibrary> libraries() const override {
        return {wanted_runtime(), wanted_compiler()};
    }
};

}  // namespace
}  // namespace backplane::hip

BACKPLANE_EXPORT_PLUGIN(backplane::hip::HipDiscovery);
