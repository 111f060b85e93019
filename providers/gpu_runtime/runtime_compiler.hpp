#pragma once

#include <map>
#include <span>
#include <vector>

#include "common/shared_library.hpp"

namespace backplane::gpu_runtime {

/// The functions that NVRTC and hiprtc have in common.
class RuntimeCompiler {
public:
    /// Its functions' names start with `prefix`. `code` is the word for the result in those that get it.
    RuntimeCompiler(const SharedLibrary& library, const std::string& prefix, const std::string& code);

    struct Output {
        std::string code;
        std::string log;
    };

    [[nodiscard]] std::string version() const;
    /// Has it load the libraries that it needs.
    void start() const;
    /// Fails with the compiler's own words.
    [[nodiscard]] Output compile(const std::string& source, std::span<const std::string> flags) const;

private:
    struct Getter {
        int (*size)(void*, std::size_t*) = nullptr;
        int (*bytes)(void*, char*) = nullptr;

        [[nodiscard]] std::string read(void* program) const;
    };

    std::string prefix_;
    int (*version_)(int*, int*) = nullptr;
    const char* (*text_of_)(int) = nullptr;
    int (*create_)(void**, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
    int (*destroy_)(void**) = nullptr;
    int (*compile_)(void*, int, const char* const*) = nullptr;
    Getter log_;
    Getter code_;
};

/// `patterns` are by the name of a figure, which their one group matches. One that the log lacks is left out.
std::map<std::string, std::uint64_t> figures_in(const std::string& log,
                                                const std::map<std::string, std::string>& patterns);

}  // namespace backplane::gpu_runtime
