#pragma once

#include <backplane/backplane.hpp>

// What the command line asks for. `parse_command_line` fills these in.

namespace backplane::cli {

using SymbolSizes = std::map<std::string, std::int64_t>;

struct NamedLogLevel {
    std::string_view name;
    LogLevel level;
};

inline constexpr auto log_levels = std::to_array<NamedLogLevel>({{"debug", LogLevel::debug},
                                                                 {"info", LogLevel::info},
                                                                 {"warning", LogLevel::warning},
                                                                 {"error", LogLevel::error},
                                                                 {"off", LogLevel::off}});

struct SharedArguments {
    RuntimeOptions runtime;
    Placement placement;
    CompilationOptions compilation;
    std::vector<std::pair<std::string, std::string>> fusions;  ///< Operators and their patterns.
    std::optional<double> timeout_seconds;                     ///< For each run.
    bool json = false;
};

/// How to make up inputs.
struct RandomArguments {
    SymbolSizes dimensions;
    std::uint64_t seed = 0;
};

struct DevicesArguments {
    std::vector<std::string> required;
    bool verbose = false;
    bool watch = false;
    bool measure = false;
    std::string only;  ///< Which to watch or measure, such as "a,b". Empty for all.
    double interval_seconds = 1;
    std::optional<std::size_t> count;
};

struct DoctorArguments {
    std::vector<std::string> plugins;  ///< Empty for all.
};

struct InputFiles {
    Settings by_name;
    std::vector<std::string> archives;  ///< .npz files whose arrays are named after inputs.

    [[nodiscard]] bool empty() const { return by_name.empty() && archives.empty(); }
};

struct RunArguments {
    std::string model;
    InputFiles input_files;
    RandomArguments random;
    std::string output_folder;
    std::string format = "npy";
};

/// The defaults are those of ONNX's own tests.
struct Tolerance {
    double relative = 1e-3;
    double absolute = 1e-7;
};

struct CheckArguments {
    std::vector<std::string> cases;
    Tolerance tolerance;
};

/// A model to run again and again.
struct RepeatArguments {
    std::string subject;
    RandomArguments random;
    std::optional<std::size_t> runs;
    double seconds = 1;
    std::vector<std::string> constants;  ///< Inputs that stay the same from run to run.
    bool resident = false;
};

struct BenchArguments : RepeatArguments {
    std::size_t callers = 1;
    bool verbose = false;
};

inline constexpr std::size_t usual_top = 15;

struct ProfileArguments : RepeatArguments {
    std::size_t top = usual_top;
    std::string trace_file;
    std::string html_file;
    bool no_measure = false;
};

struct ExplainArguments {
    std::string subject;
    SymbolSizes dimensions;
    bool graph = false;
    bool run = false;
    bool dot = false;
};

struct VerifyArguments {
    std::string subject;
    InputFiles input_files;
    RandomArguments random;
};

struct ConformArguments {
    std::string device;
    std::string plugin;
    std::vector<std::string> filters;
    std::string junit_file;
    std::uint64_t seed = 0;
    bool list = false;
    bool in_process = false;
    bool verbose = false;
};

struct CompileArguments {
    std::string model;
    std::string target;
    std::string output;
    SymbolSizes dimensions;
    bool carry = false;
    std::string emit;  ///< The language of generated code to write instead.
};

struct CacheArguments {
    std::string action;
};

struct NewPluginArguments {
    std::string name;
    std::string folder;
};

}  // namespace backplane::cli
