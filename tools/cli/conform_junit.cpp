#include "conform_report.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using enum ConformanceResult;

/// XML cannot hold control characters or invalid UTF-8 in any form, so they are spelt as on the terminal.
std::string escaped(std::string_view text) {
    static const std::map<char, std::string> entities = {
        {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}};
    std::string xml;
    for (const char character : printable(text)) {
        const auto entity = entities.find(character);
        xml += entity != entities.end() ? entity->second : std::string(1, character);
    }
    return xml;
}

std::string attribute(std::string_view name, const auto& value) {
    return concatenate(' ', name, "=\"", escaped(concatenate(value)), '"');
}

std::string case_text(const std::string& suite, const CheckResult& result) {
    const std::string start =
        concatenate("    <testcase", attribute("classname", suite), attribute("name", result.check.name),
                    attribute("time", std::to_string(result.milliseconds / 1000)));
    const std::string& message = result.outcome.message;
    if (result.is(passed)) return start + "/>\n";
    if (result.is(wrong)) {
        return concatenate(start, "><failure", attribute("message", message), '>', escaped(message), '\n',
                           escaped(result.replay), "</failure></testcase>\n");
    }
    return concatenate(start, "><skipped",
                       attribute("message", name_of_choice(result.outcome.result) + ": " + message),
                       "/></testcase>\n");
}

std::string totals(std::span<const CheckResult> results) {
    return attribute("tests", results.size()) + attribute("failures", count_of(results, wrong)) +
           attribute("errors", 0) +
           attribute("skipped", count_of(results, refused) + count_of(results, skipped));
}

}  // namespace

std::string junit_text(const ConformReport& report) {
    std::vector<CheckResult> results = report.results;
    // Otherwise a device that refuses everything would look fine.
    if (report.failure && count_of(results, wrong) == 0) {
        results.push_back({.check = {.name = "verdict"}, .outcome = {wrong, *report.failure}});
    }
    std::string xml = concatenate("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites",
                                  attribute("name", report.device.id), totals(results), ">\n");
    for (const std::vector<CheckResult>& group : by_group(results)) {
        const std::string name = report.device.id + "." + group.front().group();
        xml += concatenate("  <testsuite", attribute("name", name), totals(group), ">\n");
        for (const CheckResult& result : group) xml += case_text(name, result);
        xml += "  </testsuite>\n";
    }
    return xml + "</testsuites>\n";
}

}  // namespace backplane::cli
