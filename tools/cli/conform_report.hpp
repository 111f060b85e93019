#pragma once

#include <span>

#include <backplane/api/conformance_records.hpp>
#include <backplane/record_fields.hpp>

namespace backplane::cli {

struct CheckedDevice {
    std::string id;
    std::string name;
    Realization realization = Realization::hardware;
    std::vector<std::string> others;  ///< The ids of those that `--plugin` also gives.
    std::vector<std::string> listed_operations;
};

struct CheckResult {
    ConformanceCheck check;
    ConformanceOutcome outcome;
    double milliseconds = 0;
    std::string replay;

    [[nodiscard]] std::string group() const { return check.name.substr(0, check.name.find('/')); }
    [[nodiscard]] bool is(ConformanceResult result) const { return outcome.result == result; }
    [[nodiscard]] bool is_claimed() const {
        return is(ConformanceResult::passed) || is(ConformanceResult::wrong);
    }
};

/// Operations or types, in the order of the checks.
struct Claims {
    std::vector<std::string> checked;
    std::vector<std::string> claimed;
};

struct ConformReport {
    CheckedDevice device;
    std::vector<CheckResult> results;
    std::size_t not_run = 0;  ///< The last results, which are `skipped` since the device kept hanging.
    Claims operations;
    Claims types;
    /// Operations that the device lists, but of which it takes no variant that was offered.
    std::vector<std::string> unchecked;
    /// Whether the device claims them all in a type. Absent if the checks that ran do not tell.
    std::map<std::string, bool> every_primitive;
    std::optional<std::string> failure;  ///< Why the device does not conform.
};

/// Draws the conclusions from the results, which are those of some of `suite`.
void conclude(ConformReport& report, std::span<const ConformanceCheck> suite);

std::size_t count_of(std::span<const CheckResult> results, ConformanceResult result);
/// In the order in which they first appear.
std::vector<std::vector<CheckResult>> by_group(std::span<const CheckResult> results);

void print_as_json(const ConformReport& report);
/// With `verbose`, it lists every check.
void print_as_tables(const ConformReport& report, bool verbose);
std::string junit_text(const ConformReport& report);

}  // namespace backplane::cli
