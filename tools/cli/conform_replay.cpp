#include "conform_replay.hpp"

#include <fmt/format.h>

#include <backplane/precision_names.hpp>

#include "shell.hpp"

namespace backplane::cli {

Replay::Replay(const SharedArguments& shared, const ConformArguments& arguments, const std::string& device)
    : command_(shell_word(own_program()) + " conform") {
    const auto add_path = [&](std::string_view flag, const std::filesystem::path& path) {
        if (!path.empty()) add(flag, std::filesystem::absolute(path).string());
    };
    add_path("--plugin", arguments.plugin);
    if (arguments.plugin.empty()) add("--device", device);
    if (arguments.seed != 0) add("--seed", std::to_string(arguments.seed));
    if (arguments.in_process) command_ += " --in-process";

    const RuntimeOptions& runtime = shared.runtime;
    for (const std::string& path : runtime.plugin_paths) add_path("--plugin-path", path);
    for (const std::string& name : runtime.denied) add("--deny", name);
    add_path("--settings", runtime.settings_file);
    add_path("--cache-dir", runtime.cache_folder);
    if (runtime.threads != 0) add("--threads", std::to_string(runtime.threads));
    if (runtime.isolation == Isolation::full) command_ += " --isolate";
    if (runtime.hang_limit_seconds > 0) add("--hang-limit", fmt::to_string(runtime.hang_limit_seconds));

    const CompilationOptions& options = shared.compilation;
    if (options.optimization_level != CompilationOptions().optimization_level) {
        add("--opt-level", std::to_string(options.optimization_level));
    }
    if (options.aggressive) command_ += " --aggressive";
    if (options.precision != Precision::model) {
        add("--precision", std::string(precision_name(options.precision)));
    }
    for (const auto& [key, value] : options.provider_options) add("--option", concatenate(key, '=', value));
}

std::string Replay::of(const std::string& check) const {
    return command_ + " --filter " + shell_word(check);
}

void Replay::add(std::string_view flag, const std::string& value) {
    command_ += concatenate(' ', flag, ' ', shell_word(value));
}

}  // namespace backplane::cli
