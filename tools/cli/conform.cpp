#include <set>

#include <fnmatch.h>
#include <unistd.h>

#include <backplane/api/conformance.hpp>

#include "commands.hpp"
#include "conform_replay.hpp"
#include "conform_runner.hpp"
#include "json.hpp"
#include "terminal.hpp"
#include "text_file.hpp"

namespace backplane::cli {
namespace {

using Checks = std::vector<ConformanceCheck>;

/// The names that `filter` matches whole, or up to a slash. A check's own name stands for it alone.
std::set<std::string> names_matching(const Checks& suite, const std::string& filter) {
    if (std::ranges::count(suite, filter, &ConformanceCheck::name) != 0) return {filter};
    const std::string pattern = filter.substr(0, filter.find_last_not_of('/') + 1);
    std::set<std::string> names;
    for (const ConformanceCheck& check : suite) {
        if (fnmatch(pattern.c_str(), check.name.c_str(), FNM_LEADING_DIR) == 0) names.insert(check.name);
    }
    if (names.empty() && std::ranges::count(suite, filter, &ConformanceCheck::operation) != 0 &&
        !filter.empty()) {
        fail(ErrorCode::not_found, "no check matches '", filter, "'. Try 'operations/", filter, "'.");
    }
    if (names.empty()) {
        fail(ErrorCode::not_found, "no check matches '", filter, "'. 'backplane conform --list' names them.");
    }
    return names;
}

Checks selected(Checks suite, const std::vector<std::string>& filters) {
    if (filters.empty()) return suite;
    std::set<std::string> names;
    for (const std::string& filter : filters) names.merge(names_matching(suite, filter));
    std::erase_if(suite, [&](const ConformanceCheck& check) { return !names.contains(check.name); });
    return suite;
}

void print_list(const Checks& checks, bool as_json) {
    if (as_json) return print_json(ConformanceSuite{checks});
    for (const ConformanceCheck& check : checks) print_line(check.name);
}

}  // namespace

bool conform(const SharedArguments& shared, const ConformArguments& arguments) {
    const Checks suite = conformance_checks();
    const Checks checks = selected(suite, arguments.filters);
    if (arguments.list) {
        print_list(checks, shared.json);
        return true;
    }
    if (std::error_code ignored;
        !arguments.plugin.empty() && !std::filesystem::exists(arguments.plugin, ignored))
        fail(ErrorCode::not_found, "the plugin '", arguments.plugin, "' does not exist");
    // A bad path is found before the work, and an earlier report is never taken for this one.
    if (!arguments.junit_file.empty()) write_text_file(arguments.junit_file, "");

    ConformReport report = run_checks(shared, arguments, checks);
    conclude(report, suite);
    const Replay replay(shared, arguments, report.device.id);
    for (CheckResult& result : report.results) result.replay = replay.of(result.check.name);

    if (shared.json) {
        print_as_json(report);
    } else {
        print_as_tables(report, arguments.verbose);
    }
    if (!arguments.junit_file.empty()) write_text_file(arguments.junit_file, junit_text(report));
    // The plugin stays loaded, and may still print when the process ends.
    if (arguments.in_process) point_output_at(STDERR_FILENO);
    return !report.failure;
}

}  // namespace backplane::cli
