#include "shared_options.hpp"

#include <backplane/precision_names.hpp>
#include <backplane/sdk/pattern_syntax.hpp>

#include "options_file.hpp"

namespace backplane::cli {
namespace {

constexpr double least_seconds = 0.001;

void add_log_level(CLI::App& command, RuntimeOptions& runtime) {
    const auto take = [&runtime](const std::string& word) {
        runtime.log_level = std::ranges::find(log_levels, word, &NamedLogLevel::name)->level;
    };
    std::vector<std::string> names(log_levels.size());
    std::ranges::transform(log_levels, names.begin(), &NamedLogLevel::name);
    add_word(command, "--log-level", "NAME", "What to log (default: warning)", take)->check(one_of(names));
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

void add_buckets(CLI::App& command, Placement& placement) {
    const auto take = [&placement](const std::string& word) {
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
             "Pad this dimension to a few sizes, and that input with this value", take)
        ->take_all();
}

void add_fusions(CLI::App& command, SharedArguments& shared) {
    const auto take = [&shared](const std::string& word) {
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
             take)
        ->take_all();
}

}  // namespace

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
    add_log_level(command, runtime);
    command.add_flag_callback(
        "--isolate", [&] { runtime.isolation = Isolation::full; }, "Run plugins in child processes");
    add_seconds(command, "--hang-limit", runtime.hang_limit_seconds,
                "A child process that is silent for this long counts as hung", least_seconds);
}

CLI::Option* add_threads(CLI::App& command, RuntimeOptions& runtime) {
    constexpr std::size_t most_threads = 1024;
    return add_number<std::size_t>(command, "--threads", runtime.threads,
                                   "Threads (default: as many as the process may use)", 1, most_threads);
}

CLI::Option* add_timeout(CLI::App& command, SharedArguments& shared) {
    return add_seconds(command, "--timeout", shared.timeout_seconds,
                       "End a run of the model that takes longer (default: no limit)", least_seconds);
}

void add_provider_options(CLI::App& command, SharedArguments& shared) {
    CompilationOptions& options = shared.compilation;
    command.option_defaults()->group("COMPILATION");
    add_threads(command, shared.runtime);
    add_number<int>(command, "-O,--opt-level", options.optimization_level, "0 to 3 (default: 2)", 0, 3);
    command.add_flag("--aggressive", options.aggressive, "Allow arithmetic to be reordered further");
    add_word(command, "--precision", "NAME", "Arithmetic for float32 work (default: model)",
             [&options](const std::string& word) { options.precision = precision_named(word); })
        ->check(one_of(std::vector<std::string>(precision_names.begin(), precision_names.end())));
    add_pairs(command, "--option", "KEY=VALUE", options.provider_options, "An option of the device's own");
    add_word(
        command, "--options-file", "FILE", "More of those, as a JSON object. --option comes first",
        [&options](const std::string& file) { options.provider_options.merge(read_options_file(file)); });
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
    add_buckets(command, placement);
    add_fusions(command, shared);
    command.add_flag_callback(
        "--no-cache", [&] { shared.runtime.no_cache = true; }, "Neither use nor keep cached kernels");
    command.add_flag("--verify", shared.compilation.verify, "Compare every kernel that runs with reference");
}

}  // namespace backplane::cli
