#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include <backplane/graph/weight.hpp>
#include <backplane/options.hpp>

// docs/compiled-files.md has the format.

namespace backplane::core {

/// Kernels that were compiled ahead of time.
struct Precompiled {
    std::string target;  ///< PLUGIN or PLUGIN:ARCHITECTURE.
    CompilationOptions options;
    std::map<std::string, Weight> kernels;  ///< By `kernel_key`.
};

struct CompiledFile {
    Weight model;                                        ///< The ONNX file.
    std::map<std::filesystem::path, Weight> data_files;  ///< Its external data, by location.
    Precompiled precompiled;                             ///< Its target is empty if nothing was compiled.
    std::vector<std::pair<std::string, std::string>> carried;  ///< Outputs, and the inputs that they become.
};

/// The parts point into `bytes`. `subject` names the file in messages.
CompiledFile parse_compiled_file(const std::string& subject, const Weight& bytes);

using ByteSink = std::function<void(std::span<const std::byte>)>;

void write_compiled_file(const ByteSink& sink, const CompiledFile& file);
void write_compiled_file(const std::filesystem::path& path, const CompiledFile& file);

}  // namespace backplane::core
