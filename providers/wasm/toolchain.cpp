#include "wasm/toolchain.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <shared_mutex>

#include <lld/Common/CommonLinkerContext.h>
#include <lld/Common/Driver.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/TargetSelect.h>
#include <sys/resource.h>

#include <backplane/c_options.hpp>

#include "cpu_runtime/llvm_guard.hpp"

LLD_HAS_DRIVER(wasm)

namespace backplane::wasm {
namespace {

namespace fs = std::filesystem;

/// LLVM's back end aborts on a mask of more.
constexpr int most_lanes = 16;

/// lld keeps its state in globals, and resets those options of LLVM's that compiling reads.
std::shared_mutex llvm_globals;

/// lld reads and writes only files.
class TemporaryFolder {
public:
    TemporaryFolder() {
        std::error_code failure;
        std::string name = fs::temp_directory_path(failure) / "backplane-wasm-XXXXXX";
        if (!failure && mkdtemp(name.data()) == nullptr) failure = {errno, std::generic_category()};
        if (failure)
            fail(ErrorCode::io_failed, "linking needs a temporary folder: ", failure.message(),
                 ". Set TMPDIR");
        path_ = name;
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder() {
        try {
            fs::remove_all(path_);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the folder is left behind.
        }
    }

    [[nodiscard]] std::string file(const std::string& name) const { return path_ / name; }

private:
    fs::path path_;
};

/// After a fatal error lld ends the process, unless crash recovery is on. For that it needs none of the
/// signal handlers, which would displace the host's and Wasmtime's.
void recover_from_fatal_errors() {
    constexpr std::array signals{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    std::array<struct sigaction, signals.size()> handlers{};
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals.at(i), nullptr, &handlers.at(i));
    llvm::CrashRecoveryContext::Enable();
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals.at(i), &handlers.at(i), nullptr);
}

void start_toolchain() {
    LLVMInitializeWebAssemblyTargetInfo();
    LLVMInitializeWebAssemblyTarget();
    LLVMInitializeWebAssemblyTargetMC();
    LLVMInitializeWebAssemblyAsmPrinter();
    recover_from_fatal_errors();
}

void clean_up_after_linker() {
    llvm::sys::unregisterHandlers();  // Writing a file has put LLVM's signal handlers in place of the host's.
    // Only a link that was cut short leaves its context. That may be half updated, so it is leaked, and the
    // next link makes its own.
    if (lld::hasContext() && lld::errorHandler().cleanupCallback) lld::errorHandler().cleanupCallback();
}

void run_linker(const std::vector<std::string>& words) {
    const std::scoped_lock lock(llvm_globals);
    std::string messages;
    llvm::raw_string_ostream stream(messages);
    int status = 0;
    try {
        status = lld::lldMain(COptions::pointers_to(words), stream, stream, {{lld::Wasm, &lld::wasm::link}})
                     .retCode;
    } catch (...) {
        clean_up_after_linker();
        throw;
    }
    clean_up_after_linker();
    if (status != 0)
        fail(ErrorCode::compile_failed, "linking failed: ", messages.substr(0, messages.find('\n')));
}

std::string read_file(const std::string& path) {
    std::error_code failure;
    const std::uintmax_t size = fs::file_size(path, failure);
    std::string bytes(failure ? 0 : size, '\0');
    if (failure || !std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
        fail(ErrorCode::io_failed, "cannot read '", path, "'");
    return bytes;
}

/// Writing beyond `ulimit -f` raises a signal that would end the host.
void expect_room_to_link(std::span<const cpu_runtime::ObjectFile> objects) {
    std::uint64_t most_bytes = page_bytes;
    for (const cpu_runtime::ObjectFile& object : objects) most_bytes += 2 * object.size();
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < most_bytes)
        fail(ErrorCode::io_failed, "linking may write ", most_bytes,
             " bytes, which `ulimit -f` does not allow");
}

}  // namespace

cpu_runtime::InstructionSet instruction_set_named(std::string_view name) {
    if (name != "simd128" && name != "relaxed")
        fail(ErrorCode::invalid_argument, "there is no architecture '", name,
             "'. There are simd128 and relaxed");
    static cpu_runtime::LlvmStart toolchain;
    toolchain.once(start_toolchain);
    // No atomic instruction is generated, but a shared memory needs the feature.
    return {.name = std::string(name),
            .machine = {.abilities = {.has_math_library = false, .has_ieee_arithmetic = true},
                        .most_lanes = most_lanes},
            .llvm_triple = "wasm32-unknown-unknown",
            .llvm_cpu = "mvp",
            .llvm_features =
                concatenate("+simd128,+atomics,+bulk-memory,+mutable-globals,+nontrapping-fptoint,+sign-ext",
                            name == "relaxed" ? ",+relaxed-simd" : ""),
            .is_position_independent = false};
}

cpu_runtime::KernelImage compile_image(const Graph& subgraph,
                                       const cpu_runtime::InstructionSet& instruction_set,
                                       const CompilationOptions& options, const Services& services) {
    const std::shared_lock lock(llvm_globals);
    return cpu_runtime::compile_image(subgraph, instruction_set, options, services);
}

std::string link_module(std::span<const cpu_runtime::ObjectFile> objects, Memory memory) {
    // Steps on tensors that are always empty have no code, and lld wants some.
    if (objects.empty()) return {"\0asm\1\0\0\0", 8};
    expect_room_to_link(objects);
    const TemporaryFolder folder;
    const std::string output = folder.file("module.wasm");
    std::vector<std::string> words{"wasm-ld",
                                   "--threads=1",
                                   "--no-entry",
                                   "--strip-all",
                                   "--stack-first",
                                   "-z",
                                   concatenate("stack-size=", stack_bytes),
                                   concatenate("--initial-memory=", reserved_bytes),
                                   "-o",
                                   output};
    if (memory == Memory::shared) {
        words.insert(words.end(), {"--import-memory", "--shared-memory",
                                   concatenate("--max-memory=", most_pages * page_bytes),
                                   concatenate("--export=", stack_pointer_name)});
    }
    for (std::size_t module = 0; module < objects.size(); ++module) {
        const std::string name = cpu_runtime::function_name(module);
        const std::string path = folder.file(name + ".o");
        if (!(std::ofstream(path, std::ios::binary) << objects[module] << std::flush))
            fail(ErrorCode::io_failed, "cannot write '", path, "': ", std::generic_category().message(errno));
        words.insert(words.end(), {path, "--export=" + name});
    }
    run_linker(words);
    return read_file(output);
}

}  // namespace backplane::wasm
