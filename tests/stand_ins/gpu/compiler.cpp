// Stands in for NVRTC or hiprtc, and compiles the same source with the host's compiler.

#include <fstream>
#include <regex>
#include <sstream>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host_code.hpp"

namespace {

struct Program {
    std::string source;
    std::string log;
    std::string code;
};

constexpr int compilation_failed = 6;

std::string content_of(const std::filesystem::path& file) {
    std::ostringstream text;
    text << std::ifstream(file, std::ios::binary).rdbuf();
    return std::move(text).str();
}

bool run(std::vector<std::string> words, const std::filesystem::path& log) {
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
    pid_t child = 0;
    int status = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    return status == 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::string with_ptx_as_calls(std::string source) {
    if (source.find("asm(") == std::string::npos) return source;
    source = std::regex_replace(source, std::regex(R"(asm( volatile)?\()"), "stand_in_ptx(");
    source = std::regex_replace(source, std::regex(R"( : "memory")"), "");
    return std::regex_replace(source, std::regex(R"([:,](\s*:)?\s*"[=+]?[a-z]"\()"), ", (");
}

int give_size(const std::string& text, std::size_t* size) {
    *size = text.size();
    return 0;
}

int give(const std::string& text, char* out) {
    text.copy(out, text.size());
    return 0;
}

}  // namespace

#ifdef AS_HIP
#define NAMED(name) hiprtc##name
#define CODE(suffix) hiprtcGetCode##suffix
#else
#define NAMED(name) nvrtc##name
#define CODE(suffix) nvrtcGetCUBIN##suffix
#endif

#pragma GCC visibility push(default)
extern "C" {

int NAMED(Version)(int* major, int* minor) {
    *major = *minor = 0;
    return 0;
}

const char* NAMED(GetErrorString)(int /*result*/) {
    return "the stand-in's compilation failed";
}

int NAMED(CreateProgram)(void** program, const char* source, const char* /*name*/, int /*headers*/,
                         const char* const* /*texts*/, const char* const* /*names*/) {
    *program = new Program{source, {}, {}};
    return 0;
}

int NAMED(DestroyProgram)(void** program) {
    delete static_cast<Program*>(*program);
    return 0;
}

int NAMED(CompileProgram)(void* handle, int count, const char* const* flags) {
    if (stand_in::is("no_compiler")) return compilation_failed;
    Program& program = *static_cast<Program*>(handle);
    const stand_in::TemporaryFolder folder;
    std::ofstream(folder.path / "step.cpp")
        << with_ptx_as_calls(program.source)
        << "extern \"C\" void stand_in_entry(const StandInLaunch* launch) { stand_in_call(step, launch); }\n"
        << "extern \"C\" void stand_in_sizes(unsigned* sizes) { stand_in_measure(step, sizes); }\n";
    const bool has_matrices = program.source.find("add_product") != std::string::npos;
    std::vector<std::string> words{
        HOST_COMPILER,
        "-std=c++20",
        "-O1",
        "-w",
        "-pipe",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-Wl,-Bsymbolic",
        "-fno-exceptions",
        "-fno-threadsafe-statics",
        "-fno-strict-aliasing",
        "-ffp-contract=off",
        "-include",
        has_matrices ? PRELUDES "/matrix_prelude.hpp" : PRELUDES "/kernel_prelude.hpp",
        folder.path / "step.cpp",
        "-lm",
        "-lgcc",
        "-o",
        folder.path / "step.so"};
    for (int i = 0; i < count; ++i) {
        if (const std::string_view flag = flags[i]; flag.starts_with("-D") || flag.starts_with("-I"))
            words.emplace_back(flag);
    }
    const bool has_compiled = run(words, folder.path / "log");
    program.log = content_of(folder.path / "log");
    if (!has_compiled) return compilation_failed;
    const std::string library = content_of(folder.path / "step.so");
    const stand_in::CodeSize size = library.size();
    program.code = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
    return 0;
}

int NAMED(GetProgramLogSize)(void* program, std::size_t* size) {
    return give_size(static_cast<Program*>(program)->log, size);
}
int NAMED(GetProgramLog)(void* program, char* out) {
    return give(static_cast<Program*>(program)->log, out);
}
int CODE(Size)(void* program, std::size_t* size) {
    return give_size(static_cast<Program*>(program)->code, size);
}
int CODE()(void* program, char* out) {
    return give(static_cast<Program*>(program)->code, out);
}
}
#pragma GCC visibility pop
