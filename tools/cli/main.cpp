#include <charconv>
#include <cmath>
#include <cstdio>

#include <CLI/CLI.hpp>

#include <backplane/sdk/pattern_syntax.hpp>

#include "commands.hpp"
#include "interruption.hpp"
#include "options_file.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

constexpr int status_failure = 1;
constexpr int status_wrong_usage = 2;

const std::map<std::string, Precision> precisions = {{"model", Precision::model},
                                                     {"tf32", Precision::tf32},
                                                     {"bf16", Precision::bf16},
                                                     {"fp16", Precision::fp16},
                                                     {"int8", Precision::int8}};
const std::map<std::string, LogLevel> log_levels = {{"debug", LogLevel::debug},
                                                    {"info", LogLevel::info},
                                                    {"warning", LogLevel::warning},
                                                    {"error", LogLevel::error},
                                                    {"off", LogLevel::off}};

/// Stricter than CLI11's conversion, which takes NaN, octal and negative counts.
template <typename Number>
Number parse_number(const std::string& flag, const std::string& text, Number least,
                    std::optional<Number> most = {}) {
    Number number{};
    const char* end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, number);
    if (failure == std::errc() && stop == end && std::isfinite(static_cast<double>(number)) &&
        number >= least && number <= most.value_or(number)) {
        return number;
    }
    const std::string range =
        most ? concatenate("from ", least, " to ", *most) : concatenate(least, " or more");
    throw CLI::ValidationError(
        flag, concatenate("'", text, "' should be a ", std::is_integral_v<Number> ? "whole " : "", "number, ",
                          range));
}

/// An option that takes one word each time that it is given.
CLI::Option* add_word(CLI::App& command, const std::string& flag, const std::string& form,
                      const std::string& help, const std::function<void(const std::string&)>& take) {
    const auto take_all = [take](const CLI::results_t& words) {
        std::ranges::for_each(words, take);
        return true;
    };
    return command.add_option(flag, take_all, help)->type_name(form);
}

template <typename Number, typename Target>
CLI::Option* add_number(CLI::App& command, const std::string& flag, Target& target, const std::string& help,
                        Number least, std::optional<Number> most = {}) {
    return add_word(
        command, flag, std::is_integral_v<Number> ? "N" : "X", help,
        [=, &target](const std::string& word) { target = parse_number(flag, word, least, most); });
}

template <typename Choice, typename Target>
void add_choice(CLI::App& command, const std::string& flag, Target& target, const std::string& help,
                const std::map<std::string, Choice>& choices) {
    add_word(command, flag, "NAME", help, [&](const std::string& word) {
        target = choices.at(word);
    })->check(CLI::IsMember(choices));
}

void add_list(CLI::App& command, const std::string& flag, const std::string& form,
              std::vector<std::string>& target, const std::string& help) {
    add_word(command, flag, form, help, [&](const std::string& word) { target.push_back(word); })->take_all();
}

CLI::Option* add_path(CLI::App& command, const std::string& flag, const std::string& form,
                      std::string& target, const std::string& help) {
    const std::string complaint = form == "DIR" ? "the folder's name is empty" : "the file's name is empty";
    return command.add_option(flag, target, help)->type_name(form)->check([=](const std::string& path) {
        return path.empty() ? complaint : "";
    });
}

/// Takes a word of the form KEY=VALUE. Values that are not strings are sizes.
template <typename Map>
void take_pair(const std::string& flag, const std::string& form, const std::string& word, Map& target) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError(flag, "'" + word + "' should have the form " + form);
    }
    const std::string key = word.substr(0, equals);
    if (target.contains(key)) throw CLI::ValidationError(flag, "'" + key + "' is given twice");
    if constexpr (std::is_integral_v<typename Map::mapped_type>) {
        target[key] = parse_number<std::int64_t>(flag, word.substr(equals + 1), 0);
    } else {
        target[key] = word.substr(equals + 1);
    }
}

/// A repeatable KEY=VALUE option.
template <typename Map>
CLI::Option* add_pairs(CLI::App& command, const std::string& flag, const std::string& form, Map& target,
                       const std::string& help) {
    const auto take = [=, &target](const std::string& word) { take_pair(flag, form, word, target); };
    return add_word(command, flag, form, help, take)->take_all();
}

CLI::Option* add_input_files(CLI::App& command, InputFiles& files) {
    const auto take = [&files](const std::string& word) {
        // A folder's name may have an equals sign too.
        std::error_code ignored;
        if (word.ends_with(".npz") &&
            (word.find('=') == std::string::npos || std::filesystem::exists(word, ignored))) {
            files.archives.push_back(word);
        } else {
            take_pair("--input", "NAME=FILE or FILE.npz", word, files.by_name);
        }
    };
    const char* help =
        "An input from a .npy, .npz or .pb file, or all by name from a .npz file (default: random)";
    return add_word(command, "--input", "[NAME=]FILE", help, take)->take_all();
}

void add_settings(CLI::App& command, SharedArguments& shared) {
    RuntimeOptions& runtime = shared.runtime;
    CLI::Option* json = command.add_flag("--json", shared.json, "Print the report as JSON")->group("OPTIONS");
    if (CLI::Option* dot = command.get_option_no_throw("--dot")) json->excludes(dot);
    command.option_defaults()->group("SETTINGS");
    add_list(command, "--plugin-path", "PATH", runtime.plugin_paths, "Search here for plugins first");
    add_list(command, "--deny", "NAME", runtime.denied, "Leave this plugin or device alone");
    add_word(command, "--settings", "FILE", "Read settings from this JSON file",
             [&](const std::string& word) { runtime.settings_file = word; });
    add_word(command, "--cache-dir", "DIR", "Use this cache folder",
             [&](const std::string& word) { runtime.cache_folder = word; });
    add_choice(command, "--log-level", runtime.log_level, "What to log (default: warning)", log_levels);
    command.add_flag_callback(
        "--isolate", [&] { runtime.isolation = Isolation::full; }, "Run plugins in child processes");
    add_number(command, "--time-limit", runtime.time_limit_seconds,
               "Seconds after which a silent child process counts as hung", 0.001);
}

CLI::Option* add_threads(CLI::App& command, RuntimeOptions& runtime) {
    constexpr std::size_t most_threads = 1024;
    return add_number<std::size_t>(command, "--threads", runtime.threads,
                                   "Threads (default: as many as the process may use)", 1, most_threads);
}

void add_provider_options(CLI::App& command, SharedArguments& shared) {
    CompilationOptions& options = shared.compilation;
    command.option_defaults()->group("COMPILATION");
    add_threads(command, shared.runtime);
    add_number<int>(command, "-O,--opt-level", options.optimization_level, "0 to 3 (default: 2)", 0, 3);
    command.add_flag("--aggressive", options.aggressive, "Allow arithmetic to be reordered further");
    add_choice(command, "--precision", options.precision, "Arithmetic for float32 work (default: model)",
               precisions);
    add_pairs(command, "--option", "KEY=VALUE", options.provider_options, "An option of the device's own");
    add_word(
        command, "--options-file", "FILE", "More of those, as a JSON object. --option comes first",
        [&options](const std::string& file) { options.provider_options.merge(read_options_file(file)); });
}

void add_memory_caps(CLI::App& command, RuntimeOptions& runtime) {
    const auto take = [&runtime](const std::string& word) {
        Settings pair;
        take_pair("--memory-cap", "DEVICE=MB", word, pair);
        const auto& [device, text] = *pair.begin();
        const auto megabytes = parse_number<double>("--memory-cap", text, 0, 1e12);
        if (!runtime.memory_caps.emplace(device, std::llround(megabytes * 1e6)).second)
            throw CLI::ValidationError("--memory-cap", "'" + device + "' is given twice");
    };
    add_word(command, "--memory-cap", "DEVICE=MB", "Hold at most this many megabytes on this device", take)
        ->take_all();
}

void add_compilation(CLI::App& command, SharedArguments& shared) {
    Placement& placement = shared.placement;
    command.option_defaults()->group("COMPILATION");
    command.add_option("--device", placement.devices, "Devices in order of priority (default: auto)")
        ->type_name("A,B");
    command.add_flag("--no-fallback", placement.no_fallback, "Fail if those devices decline a node");
    command.add_flag("--exact", placement.exact, "Pass over devices that do not promise exact integers");
    command.add_flag("--deterministic", placement.deterministic,
                     "Pass over devices that do not promise the same bits in every run");
    add_pairs(command, "--pin", "NODE=DEVICE", placement.pins, "Run this node on this device");
    add_memory_caps(command, shared.runtime);
    add_provider_options(command, shared);
    for (const char* flag : {"--opt-level", "--precision"})
        command.get_option(flag)->each(
            [&placement](const std::string&) { placement.no_options_from_file = true; });
    const auto take_bucket = [&placement](const std::string& word) {
        const std::size_t first = word.find(',');
        const std::size_t last = word.rfind(',');
        if (first == last) throw CLI::ValidationError("--bucket", "'" + word + "' is not DIM,MASK,HIDDEN");
        const std::string hidden = word.substr(last + 1);
        constexpr double most = std::numeric_limits<double>::max();
        placement.buckets.push_back(
            {word.substr(0, first), word.substr(first + 1, last - first - 1),
             hidden == "-inf" ? -HUGE_VAL : parse_number<double>("--bucket", hidden, -most, most)});
    };
    add_word(command, "--bucket", "DIM,MASK,HIDDEN",
             "Pad this dimension to a few sizes, and that input with this value", take_bucket)
        ->take_all();
    const auto take_fusion = [&shared](const std::string& word) {
        Settings pair;
        take_pair("--fuse", "OPERATOR=PATTERN", word, pair);
        try {
            [[maybe_unused]] const Pattern checked(pair.begin()->second);
        } catch (const Error& error) {
            throw CLI::ValidationError("--fuse", error.what());
        }
        shared.fusions.emplace_back(*pair.begin());
    };
    add_word(command, "--fuse", "OPERATOR=PATTERN", "Replace this pattern with a device's custom operator",
             take_fusion)
        ->take_all();
    command.add_flag_callback(
        "--no-cache", [&] { shared.runtime.no_cache = true; }, "Neither use nor keep cached kernels");
    command.add_flag("--verify", shared.compilation.verify, "Compare every kernel that runs with reference");
}

/// Returns the --dim option.
CLI::Option* add_random(CLI::App& command, RandomArguments& random) {
    add_number<std::uint64_t>(command, "--seed", random.seed, "Seed of random inputs (default: 0)", 0);
    return add_pairs(command, "--dim", "NAME=N", random.dimensions,
                     "Size of a symbolic dimension of random inputs (default: 1)");
}

void add_arguments(CLI::App& command, SharedArguments& shared, DevicesArguments& arguments) {
    add_list(command, "--require", "DEVICE", arguments.required, "Fail unless this device is available");
    CLI::Option* verbose = command.add_flag("-v,--verbose", arguments.verbose, "Show every capability");
    CLI::Option* watch =
        command.add_flag("--watch", arguments.watch, "Read the sensors again and again")->excludes(verbose);
    add_number<double>(command, "--interval", arguments.interval_seconds,
                       "Seconds between readings (default: 1)", 0.1, 86400)
        ->needs(watch);
    add_number<std::size_t>(command, "--count", arguments.count, "End after this many readings", 1)
        ->needs(watch);
    CLI::Option* measure =
        command
            .add_flag("--measure", arguments.measure, "Measure peak arithmetic and bandwidth, and keep them")
            ->excludes(watch, verbose);
    add_threads(command, shared.runtime)->needs(measure);
    command.add_option("--device", arguments.only, "Watch or measure only these")
        ->type_name("A,B")
        ->check([=](const std::string&) {
            return watch->empty() && measure->empty() ? "it goes with --watch or --measure" : "";
        });
}

void add_arguments(CLI::App& command, SharedArguments&, DoctorArguments& arguments) {
    command.add_option("PLUGIN", arguments.plugins, "Only these, and fail if one gives no device")
        ->type_name("");
}

void add_arguments(CLI::App& command, SharedArguments& shared, RunArguments& arguments) {
    command.add_option("MODEL", arguments.model, "An ONNX file, or a compiled file")
        ->required()
        ->type_name("");
    CLI::Option* inputs = add_input_files(command, arguments.input_files);
    add_random(command, arguments.random)->excludes(inputs);
    CLI::Option* output = add_path(command, "--output", "DIR", arguments.output_folder,
                                   "Write each output to a file in this folder");
    command.add_option("--format", arguments.format, "Format of those files (default: npy)")
        ->type_name("NAME")
        ->check(CLI::IsMember({"npy", "pb"}))
        ->needs(output);
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, CheckArguments& arguments) {
    command.add_option("CASE", arguments.cases, "A folder of ONNX test data, or a folder of such folders")
        ->required()
        ->type_name("");
    add_number(command, "--rtol", arguments.tolerance.relative, "Relative tolerance (default: 1e-3)", 0.0);
    add_number(command, "--atol", arguments.tolerance.absolute, "Absolute tolerance (default: 1e-7)", 0.0);
    add_compilation(command, shared);
}

void add_repetition(CLI::App& command, RepeatArguments& arguments) {
    command.add_option("CASE_OR_MODEL", arguments.subject, "A folder of ONNX test data, or an ONNX file")
        ->required()
        ->type_name("");
    add_random(command, arguments.random);
    CLI::Option* seconds =
        add_number(command, "--seconds", arguments.seconds, "Time runs for this long (default: 1)", 0.0);
    add_number<std::size_t>(command, "--runs", arguments.runs, "Time this many runs", 1)->excludes(seconds);
    add_list(command, "--constant", "INPUT", arguments.constants, "Compile this input in as a constant");
    command.add_flag("--resident", arguments.resident, "Keep the inputs and outputs on the device");
}

void add_arguments(CLI::App& command, SharedArguments& shared, BenchArguments& arguments) {
    add_repetition(command, arguments);
    add_number<std::size_t>(command, "--callers", arguments.callers,
                            "Threads that run the model at once (default: 1)", 1, 256);
    command.add_flag("-v,--verbose", arguments.verbose, "List the most expensive operations");
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, ProfileArguments& arguments) {
    add_repetition(command, arguments);
    add_number<std::size_t>(command, "--top", arguments.top, "List this many operations (default: 15)", 1);
    add_path(command, "--trace", "FILE", arguments.trace_file, "Write a timeline that Perfetto opens");
    add_path(command, "--html", "FILE", arguments.html_file, "Write a report as one page");
    command.add_flag("--no-measure", arguments.no_measure, "Do not measure a roof that is not known");
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, ExplainArguments& arguments) {
    command.add_option("MODEL", arguments.model, "An ONNX file")->required()->type_name("");
    add_pairs(command, "--dim", "NAME=N", arguments.dimensions,
              "Size of a symbolic dimension, for the copies and for devices that compile for fixed shapes");
    command.add_flag("--run", arguments.run, "Run it first, to place the nodes that only a run can place");
    CLI::Option* graph =
        command.add_flag("--graph", arguments.graph, "Print the model in Backplane's operations");
    CLI::Option* source = command.add_flag("--source", shared.compilation.debug, "Print the generated code");
    command.add_flag("--dot", arguments.dot, "Draw the stages and the copies, for Graphviz")
        ->excludes(graph, source);
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, VerifyArguments& arguments) {
    CompilationOptions& options = shared.compilation;
    command.add_option("CASE_OR_MODEL", arguments.subject, "A folder of ONNX test data, or an ONNX file")
        ->required()
        ->type_name("");
    CLI::Option* inputs = add_input_files(command, arguments.input_files);
    add_random(command, arguments.random)->excludes(inputs);
    add_number(command, "--tolerance", options.verify_tolerance,
               "Largest difference over a tensor's largest magnitude (default: by type)", 0.0);
    add_path(command, "--save", "DIR", options.verify_save_folder,
             "Write what differs as a case in this new folder");
    add_compilation(command, shared);
    command.remove_option(command.get_option("--verify"));
    options.verify = true;
}

void add_arguments(CLI::App& command, SharedArguments& shared, ConformArguments& arguments) {
    CLI::App& subject = *command.add_option_group("SUBJECT");
    subject.require_option(1, 0);
    CLI::Option* device =
        subject.add_option("--device", arguments.device, "Check this device")->type_name("NAME");
    subject.add_option("--plugin", arguments.plugin, "Check this plugin: its manifest, library or folder")
        ->type_name("PATH")
        ->excludes(device);
    subject.add_flag("--list", arguments.list, "Print the names of the checks, and run none");
    add_list(command, "--filter", "PATTERN", arguments.filters, "Only the checks whose names match");
    command.add_option("--junit", arguments.junit_file, "Also write a JUnit report")->type_name("FILE");
    add_number<std::uint64_t>(command, "--seed", arguments.seed, "Seed of the inputs (default: 0)", 0);
    command.add_flag("--in-process", arguments.in_process, "Start no child process, as for a debugger");
    command.add_flag("-v,--verbose", arguments.verbose, "List every check");
    add_provider_options(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, CompileArguments& arguments) {
    command.add_option("MODEL", arguments.model, "An ONNX file")->required()->type_name("");
    command
        .add_option("--target", arguments.target, "A plugin, or one of its architectures, such as cpu:avx2")
        ->required()
        ->type_name("NAME[:ARCH]");
    command
        .add_option("-o,--output", arguments.output,
                    "The file to write. For wasm, a loader is written beside it")
        ->required()
        ->type_name("FILE");
    command.add_option("--emit", arguments.emit, "Write the generated code instead, such as stablehlo")
        ->type_name("FORM");
    command.add_flag("--carry", arguments.carry,
                     "Keep the key/value cache as state, as a decoder that embeds it would");
    add_pairs(command, "--dim", "NAME=N", arguments.dimensions,
              "Size of a symbolic dimension, for devices that compile for fixed shapes");
    add_provider_options(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments&, CacheArguments& arguments) {
    command.add_option("ACTION", arguments.action, "What to do")
        ->required()
        ->type_name("")
        ->check(CLI::IsMember({"stats", "clear"}));
}

void add_arguments(CLI::App& command, SharedArguments&, NewPluginArguments& arguments) {
    command.add_option("NAME", arguments.name, "The name of the plugin and its device")
        ->required()
        ->type_name("");
    command.add_option("DIR", arguments.folder, "A new or empty folder")->required()->type_name("");
}

/// Parsing the command's name sets `chosen` to run it.
template <typename Arguments>
void add_command(CLI::App& program, std::function<bool()>& chosen, const char* name, const char* help,
                 bool (*execute)(const SharedArguments&, const Arguments&)) {
    const auto given = std::make_shared<std::pair<SharedArguments, Arguments>>();
    CLI::App& command = *program.add_subcommand(name, help);
    add_arguments(command, given->first, given->second);
    add_settings(command, given->first);
    command.callback([=, &chosen] { chosen = [=] { return execute(given->first, given->second); }; });
}

int execute(int count, char** words) {
    CLI::App program("Backplane compiles ONNX models for the devices of this machine, and runs them.",
                     "backplane");
    program.set_version_flag("--version", "backplane " + version());
    program.footer("Exit status: 0 fine, 1 a failure or a mismatch, 2 wrong usage.");
    program.require_subcommand(0, 1);
    std::function<bool()> chosen;
    add_command(program, chosen, "devices", "List the devices, and the plugins that give none", devices);
    add_command(program, chosen, "doctor", "Say what each plugin looked for, and what to do", doctor);
    add_command(program, chosen, "run", "Run a model once", run);
    add_command(program, chosen, "check", "Compare outputs with the expected ones", check);
    add_command(program, chosen, "bench", "Measure time, memory and error", bench);
    add_command(program, chosen, "profile", "Show where time, memory and energy go", profile);
    add_command(program, chosen, "explain", "Show where each node runs, and in which kernel", explain);
    add_command(program, chosen, "verify", "Find the first node that differs from reference", verify);
    add_command(program, chosen, "compile", "Write a file that runs without compiling", compile);
    add_command(program, chosen, "cache", "Show or clear the kernel cache", cache);
    add_command(program, chosen, "conform", "Check that a device does what it claims", conform);
    add_command(program, chosen, "new-plugin", "Write the project of a new plugin", new_plugin);
    try {
        if (count > 1 && *words[1] != '-' && program.get_subcommand_no_throw(words[1]) == nullptr) {
            throw CLI::ValidationError(concatenate("'", words[1], "' is not a command"));
        }
        program.parse(count, words);
        if (!chosen) throw CLI::RequiredError("A command");
    } catch (const CLI::Success& request) {
        return program.exit(request);
    } catch (const CLI::ParseError& error) {
        const auto commands = program.get_subcommands();
        const std::string command = commands.empty() ? "" : commands.front()->get_name() + " ";
        print_message("error", concatenate(error.what(), ". See 'backplane ", command, "--help'"));
        return status_wrong_usage;
    }
    const bool agrees = chosen();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
        fail(ErrorCode::io_failed, "cannot write to standard output");
    }
    return agrees ? 0 : status_failure;
}

}  // namespace
}  // namespace backplane::cli

int main(int count, char** words) {
    try {
        return backplane::cli::execute(count, words);
    } catch (const backplane::cli::Interrupted&) {
        backplane::cli::print_message("error", "cancelled");
        // Dying of the signal tells a shell to stop its script too.
        std::raise(SIGINT);
    } catch (const std::bad_alloc&) {
        backplane::cli::print_message("error", "out of memory");
    } catch (const std::exception& error) {
        backplane::cli::print_message("error", error.what());
    }
    return backplane::cli::status_failure;
}
