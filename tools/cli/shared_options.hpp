#pragma once

#include "arguments.hpp"
#include "option_forms.hpp"

// The options that fill `SharedArguments`. Help lists a command's own options first, so add these last.

namespace backplane::cli {

/// What every command takes.
void add_settings(CLI::App& command, SharedArguments& shared);

CLI::Option* add_threads(CLI::App& command, RuntimeOptions& runtime);
CLI::Option* add_timeout(CLI::App& command, SharedArguments& shared);

/// How a device compiles.
void add_provider_options(CLI::App& command, SharedArguments& shared);
/// Those, and where the nodes run.
void add_compilation(CLI::App& command, SharedArguments& shared);

}  // namespace backplane::cli
