#pragma once

#include <filesystem>

#include "host.hpp"

namespace backplane::ort {

/// How a session wants its EPContext model written and read.
struct ContextOptions {
    bool is_writing = false;
    bool embeds = false;
    std::filesystem::path model_path;  ///< Of the EPContext model. May be empty.
    std::string name_prefix;
    std::string target;  ///< Empty for the first device's plugin.
};

/// docs/onnxruntime.md lists the keys.
struct ProviderOptions {
    Placement placement;
    CompilationOptions compilation;
    std::size_t threads = 0;     ///< In the host's pool. 0 if that is not known.
    double timeout_seconds = 0;  ///< For each run of a group. 0 is no limit.
    ContextOptions context;
};

/// `devices` are those that the session has selected.
ProviderOptions read_options(const OrtSessionOptions* session, std::string devices);

/// A misspelt key is taken for one of the device's own. This asks whether one of ours was meant, or is empty.
std::string suggestion_for_keys(const ProviderOptions& options);

}  // namespace backplane::ort
