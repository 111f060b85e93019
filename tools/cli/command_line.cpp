#include "command_line.hpp"

#include "commands.hpp"
#include "shared_options.hpp"

namespace backplane::cli {
namespace {

constexpr const char* model_help = "An ONNX file, or a compiled file";
constexpr const char* subject_help = "A folder of ONNX test data, an ONNX file or a compiled file";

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
    add_seconds(command, "--interval", arguments.interval_seconds, "The time between readings (default: 1)",
                0.1, 86400)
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
    add_operand(command, "MODEL", arguments.model, model_help);
    CLI::Option* inputs = add_input_files(command, arguments.input_files);
    add_random(command, arguments.random)->excludes(inputs);
    CLI::Option* output = add_path(command, "--output", "DIR", arguments.output_folder,
                                   "Write each output to a file in this folder");
    command.add_option("--format", arguments.format, "Format of those files (default: npy)")
        ->type_name("NAME")
        ->check(one_of({"npy", "pb"}))
        ->needs(output);
    add_timeout(command, shared);
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, CheckArguments& arguments) {
    add_operand(command, "CASE", arguments.cases, "A folder of ONNX test data, or a folder of such folders");
    add_number(command, "--rtol", arguments.tolerance.relative, "Relative tolerance (default: 1e-3)", 0.0);
    add_number(command, "--atol", arguments.tolerance.absolute, "Absolute tolerance (default: 1e-7)", 0.0);
    add_timeout(command, shared);
    add_compilation(command, shared);
}

void add_repetition(CLI::App& command, RepeatArguments& arguments) {
    add_operand(command, "CASE_OR_MODEL", arguments.subject, subject_help);
    add_random(command, arguments.random);
    CLI::Option* seconds =
        add_seconds(command, "--seconds", arguments.seconds, "Time runs for this long (default: 1)", 0.0);
    add_number<std::size_t>(command, "--runs", arguments.runs, "Time this many runs", 1)->excludes(seconds);
    add_list(command, "--constant", "INPUT", arguments.constants, "Compile this input in as a constant");
    command.add_flag("--resident", arguments.resident, "Keep the inputs and outputs on the device");
}

void add_arguments(CLI::App& command, SharedArguments& shared, BenchArguments& arguments) {
    add_repetition(command, arguments);
    add_number<std::size_t>(command, "--callers", arguments.callers,
                            "Threads that run the model at once (default: 1)", 1, 256);
    command.add_flag("-v,--verbose", arguments.verbose, "List the most expensive operations");
    add_timeout(command, shared);
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, ProfileArguments& arguments) {
    add_repetition(command, arguments);
    add_number<std::size_t>(command, "--top", arguments.top, "List this many operations (default: 15)", 1);
    add_path(command, "--trace", "FILE", arguments.trace_file, "Write a timeline that Perfetto opens");
    add_path(command, "--html", "FILE", arguments.html_file, "Write a report as one page");
    command.add_flag("--no-measure", arguments.no_measure, "Do not measure a roof that is not known");
    add_timeout(command, shared);
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, ExplainArguments& arguments) {
    add_operand(command, "CASE_OR_MODEL", arguments.subject, subject_help);
    add_pairs(command, "--dim", "NAME=N", arguments.dimensions,
              "Size of a symbolic dimension, for the copies and for devices that compile for fixed shapes");
    CLI::Option* runs_first = command.add_flag("--run", arguments.run,
                                               "Run it first, to place the nodes that only a run can place");
    add_timeout(command, shared)->needs(runs_first);
    CLI::Option* graph =
        command.add_flag("--graph", arguments.graph, "Print the model in Backplane's operations");
    CLI::Option* source = command.add_flag("--source", shared.compilation.debug, "Print the generated code");
    command.add_flag("--dot", arguments.dot, "Draw the stages and the copies, for Graphviz")
        ->excludes(graph, source);
    add_compilation(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments& shared, VerifyArguments& arguments) {
    CompilationOptions& options = shared.compilation;
    add_operand(command, "CASE_OR_MODEL", arguments.subject, subject_help);
    CLI::Option* inputs = add_input_files(command, arguments.input_files);
    add_random(command, arguments.random)->excludes(inputs);
    add_number(command, "--tolerance", options.verify_tolerance,
               "Largest difference over a tensor's largest magnitude (default: by type)", 0.0);
    add_path(command, "--save", "DIR", options.verify_save_folder,
             "Write what differs as a case in this new folder");
    add_timeout(command, shared);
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
    add_operand(command, "MODEL", arguments.model, model_help);
    command
        .add_option("--target", arguments.target, "A plugin, or one of its architectures, such as cpu:avx2")
        ->required()
        ->type_name("NAME[:ARCH]");
    add_path(command, "-o,--output", "FILE", arguments.output,
             "The file to write. For wasm, a loader is written beside it")
        ->required();
    command.add_option("--emit", arguments.emit, "Write the generated code instead, such as stablehlo")
        ->type_name("FORM");
    command.add_flag("--carry", arguments.carry,
                     "Keep the key/value cache as state, as a decoder that embeds it would");
    add_pairs(command, "--dim", "NAME=N", arguments.dimensions,
              "Size of a symbolic dimension, for devices that compile for fixed shapes");
    add_provider_options(command, shared);
}

void add_arguments(CLI::App& command, SharedArguments&, CacheArguments& arguments) {
    add_operand(command, "ACTION", arguments.action, "What to do")->check(one_of({"stats", "clear"}));
}

void add_arguments(CLI::App& command, SharedArguments&, NewPluginArguments& arguments) {
    add_operand(command, "NAME", arguments.name, "The name of the plugin and its device");
    add_operand(command, "DIR", arguments.folder, "A new or empty folder");
}

/// Parsing the command's name sets `chosen` to run it.
template <typename Arguments>
void add_command(CLI::App& program, Command& chosen, const char* name, const char* help,
                 bool (*execute)(const SharedArguments&, const Arguments&)) {
    const auto given = std::make_shared<std::pair<SharedArguments, Arguments>>();
    CLI::App& command = *program.add_subcommand(name, help);
    add_arguments(command, given->first, given->second);
    add_settings(command, given->first);
    command.callback([=, &chosen] { chosen = [=] { return execute(given->first, given->second); }; });
}

/// A misspelt flag comes first, since its value may have been taken for something else.
std::string complaint_about(const CLI::App& command, const CLI::ParseError& error) {
    std::vector<const CLI::App*> groups =
        command.get_subcommands([](const CLI::App* each) { return each->get_name().empty(); });
    groups.push_back(&command);
    std::vector<std::string> flags;
    for (const CLI::App* group : groups) {
        for (const CLI::Option* option : group->get_options()) {
            for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
        }
    }
    for (const std::string& word : command.remaining()) {
        const std::string flag = word.substr(0, word.find('='));
        if (flag == "--") break;
        if (flag.starts_with('-'))
            return with_suggestion(concatenate("'", flag, "' is not an option"), flag, flags);
    }
    return error.what();
}

void expect_command(const CLI::App& program, const std::string& word) {
    std::vector<std::string> names;
    for (const CLI::App* command : program.get_subcommands([](const CLI::App*) { return true; }))
        names.push_back(command->get_name());
    if (std::ranges::count(names, word) == 0)
        throw CLI::ValidationError(with_suggestion("'" + word + "' is not a command", word, names));
}

}  // namespace

Command parse_command_line(int count, char** words) {
    CLI::App program("Backplane compiles ONNX models for the devices of this machine, and runs them.",
                     "backplane");
    program.set_version_flag("--version", "backplane " + version());
    program.footer("Exit status: 0 fine, 1 a failure or a mismatch, 2 wrong usage.");
    program.require_subcommand(0, 1);
    Command chosen;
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
        if (count > 1 && *words[1] != '-') expect_command(program, words[1]);
        program.parse(count, words);
        if (!chosen) throw CLI::RequiredError("A command");
        return chosen;
    } catch (const CLI::Success& request) {
        program.exit(request);
        return [] { return true; };
    } catch (const CLI::ParseError& error) {
        const std::vector<CLI::App*> named = program.get_subcommands();
        const std::string complaint = named.empty() ? error.what() : complaint_about(*named.front(), error);
        throw WrongUsage(concatenate(complaint, complaint.ends_with('?') ? "" : ".", " See 'backplane ",
                                     named.empty() ? "" : named.front()->get_name() + " ", "--help'"));
    }
}

}  // namespace backplane::cli
