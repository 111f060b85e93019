#include "level_zero/compiler.hpp"

#include <mutex>

#include "codegen/gpu/opencl_c.hpp"
#include "gpu_runtime/runtime_compiler.hpp"

namespace backplane::level_zero {
namespace {

constexpr const char* source_name = "step.cl";
constexpr const char* spills_key = "spilled_registers";

class Ocloc final : public gpu_runtime::Compiler {
public:
    Ocloc();

    [[nodiscard]] std::string plugin() const override { return "level_zero"; }
    [[nodiscard]] std::string vendor() const override { return "Intel"; }
    [[nodiscard]] std::string version() const override { return version_; }
    [[nodiscard]] bool offers_graphs() const override { return false; }
    [[nodiscard]] gpu_runtime::Architecture architecture_named(const std::string& name) const override;
    [[nodiscard]] gpu_runtime::Binary compile(const std::string& source, const std::string& architecture,
                                              std::vector<std::string> flags) const override;

private:
    using Files = std::map<std::string, std::string>;

    [[nodiscard]] gpu_runtime::Binary compile_with(const std::string& source, const std::string& architecture,
                                                   const std::string& options) const;
    /// Gives the files that the command would write. Fails with its own words.
    [[nodiscard]] Files invoke(const std::vector<std::string>& words, const std::string& source) const;

    int (*invoke_)(unsigned, const char**, std::uint32_t sources, const char**, const std::uint64_t*,
                   const char** names, std::uint32_t headers, const char**, const std::uint64_t*,
                   const char**, std::uint32_t* outputs, char***, std::uint64_t**, char***) = nullptr;
    int (*free_)(std::uint32_t*, char***, std::uint64_t**, char***) = nullptr;
    std::string version_;
};

Ocloc::Ocloc() {
    const SharedLibrary library(wanted_compiler());
    library.find(invoke_, "oclocInvoke");
    library.find(free_, "oclocFreeOutput");
    version_ = "ocloc " + invoke({"query", "OCL_DRIVER_VERSION"}, "")["OCL_DRIVER_VERSION"];
    std::erase(version_, 0);
}

Ocloc::Files Ocloc::invoke(const std::vector<std::string>& words, const std::string& source) const {
    std::vector<const char*> arguments{"ocloc"};
    for (const std::string& word : words) arguments.push_back(word.c_str());
    const char* text = source.c_str();
    const std::uint64_t length = source.size() + 1;
    const char* name = source_name;
    std::uint32_t count = 0;
    char** contents = nullptr;
    std::uint64_t* sizes = nullptr;
    char** names = nullptr;
    // It promises nothing about threads, and installs signal handlers for the time of a call.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    const int result =
        invoke_(static_cast<unsigned>(arguments.size()), arguments.data(), source.empty() ? 0 : 1, &text,
                &length, &name, 0, nullptr, nullptr, nullptr, &count, &contents, &sizes, &names);
    Files files;
    for (std::uint32_t i = 0; i < count; ++i) files[names[i]].assign(contents[i], sizes[i]);
    free_(&count, &contents, &sizes, &names);
    std::erase(files["stdout.log"], 0);
    if (result != 0) fail(ErrorCode::compile_failed, "ocloc failed with ", result, ": ", files["stdout.log"]);
    return files;
}

gpu_runtime::Architecture Ocloc::architecture_named(const std::string& name) const {
    const std::string device =
        name.substr(0, name.size() - (name.ends_with(with_fp64) ? with_fp64.size() : 0));
    if (device.find_first_not_of("._-") != 0 ||
        device.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos)
        fail(ErrorCode::invalid_argument, "'", name,
             "' is no architecture of Level Zero, such as dg2, pvc+fp64 or 0x56a0");
    return {codegen::gpu::opencl_target(name.ends_with(with_fp64)),
            [](Precision, const codegen::ir::Function& function, std::int64_t threads) {
                return codegen::gpu::print_opencl(function, threads);
            }};
}

gpu_runtime::Binary Ocloc::compile(const std::string& source, const std::string& architecture,
                                   std::vector<std::string> flags) const {
    // A tensor may start anywhere in an allocation, which may be large.
    std::string options = "-cl-fp32-correctly-rounded-divide-sqrt -cl-intel-greater-than-4GB-buffer-required";
    for (const std::string& flag : flags) options += ' ' + flag;
    gpu_runtime::Binary chosen = compile_with(source, architecture, options);
    const auto spills = [](const gpu_runtime::Binary& binary) {
        const auto found = binary.resources.find(spills_key);
        return found != binary.resources.end() ? found->second : 0;
    };
    if (spills(chosen) == 0) return chosen;
    // It may have chosen subgroups of 32, which leave each thread half the registers.
    gpu_runtime::Binary narrower = compile_with(
        source, architecture, concatenate(options, " -DSUBGROUP=", codegen::gpu::opencl_subgroup));
    return spills(narrower) < spills(chosen) ? narrower : chosen;
}

gpu_runtime::Binary Ocloc::compile_with(const std::string& source, const std::string& architecture,
                                        const std::string& options) const {
    Files files =
        invoke({"compile", "-file", source_name, "-device", architecture.substr(0, architecture.find('+')),
                "-options", options, "-output", "step", "-output_no_suffix"},
               source);
    // Later releases add the extension.
    const std::string& code = files.contains("step.bin") ? files["step.bin"] : files["step"];
    if (code.empty()) fail(ErrorCode::compile_failed, version_, " gave no code: ", files["stdout.log"]);
    const BinarySize size = code.size();
    return {std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + code,
            gpu_runtime::figures_in(files["stdout.log"], {{spills_key, R"(spilled around (\d+))"}})};
}

}  // namespace

WantedLibrary wanted_compiler() {
    return {"the compiler", "BACKPLANE_OCLOC", {"libocloc.so"}, "Install Intel's ocloc"};
}

std::unique_ptr<gpu_runtime::Compiler> open_compiler() {
    return std::make_unique<Ocloc>();
}

}  // namespace backplane::level_zero
