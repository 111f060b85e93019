#include "conform_report.hpp"

#include "json.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using enum ConformanceResult;

void add_once(std::vector<std::string>& items, const std::string& item) {
    if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

void add_claim(Claims& claims, const std::string& item, bool is_claimed) {
    add_once(claims.checked, item);
    if (is_claimed) add_once(claims.claimed, item);
}

std::optional<bool> claims_every_primitive(DataType type, std::span<const CheckResult> results,
                                           std::span<const ConformanceCheck> suite) {
    const auto counts = [&](const ConformanceCheck& check) { return check.primitive && check.type == type; };
    std::ptrdiff_t claimed = 0;
    for (const CheckResult& result : results) {
        if (!counts(result.check)) continue;
        if (result.is(refused)) return false;
        claimed += result.is_claimed() ? 1 : 0;
    }
    if (claimed > 0 && claimed == std::ranges::count_if(suite, counts)) return true;
    return std::nullopt;
}

/// The SDK's adapter does these by itself, so they show nothing about a vendor's kernels.
bool only_copies(const std::string& operation) {
    return operation == "reshape" || operation == "broadcast";
}

bool computes_nothing(const ConformReport& report) {
    const auto is_own_operator = [](const CheckResult& result) {
        return result.group() == "custom" && result.is(passed);
    };
    const Claims& operations = report.operations;
    if (operations.checked.empty() || std::ranges::any_of(report.results, is_own_operator)) return false;
    if (std::ranges::all_of(operations.checked, only_copies)) return operations.claimed.empty();
    return std::ranges::all_of(operations.claimed, only_copies);
}

std::optional<std::string> failure_of(const ConformReport& report) {
    if (const std::size_t count = count_of(report.results, wrong); count > 0) {
        return concatenate(counted(count, "check"), count == 1 ? " is" : " are", " wrong",
                           report.not_run > 0 ? concatenate(", and ", report.not_run, " did not run") : "");
    }
    if (count_of(report.results, passed) == 0 || computes_nothing(report)) {
        return "it claims nothing that was checked, and refusing is not passing";
    }
    return std::nullopt;
}

}  // namespace

void describe_fields(RecordOf<CheckedDevice> auto& device, auto& field) {
    field("id", device.id);
    field("name", device.name);
    field("realization", device.realization);
}

void describe_fields(RecordOf<Claims> auto& claims, auto& field) {
    if (!claims.checked.empty()) {
        field("share",
              static_cast<double>(claims.claimed.size()) / static_cast<double>(claims.checked.size()));
    }
    field("checked", claims.checked.size());
    field("claimed", claims.claimed);
}

void describe_fields(RecordOf<CheckResult> auto& result, auto& field) {
    field("name", result.check.name);
    describe_fields(result.outcome, field);
    field("replay", result.replay);
}

void describe_fields(RecordOf<ConformReport> auto& report, auto& field) {
    field("device", report.device);
    field("other_devices", report.device.others);
    field("failure", report.failure);
    for (const ConformanceResult result : {passed, wrong, refused, skipped}) {
        field(name_of_choice(result).c_str(), count_of(report.results, result));
    }
    field("not_run", report.not_run);
    field("operations", report.operations);
    field("types", report.types);
    field("unchecked", report.unchecked);
    field("every_primitive", report.every_primitive);
    field("checks", report.results);
}

void conclude(ConformReport& report, std::span<const ConformanceCheck> suite) {
    for (const CheckResult& result : report.results) {
        if (result.check.operation.empty() || !result.check.type || result.is(skipped)) continue;
        add_claim(report.operations, result.check.operation, result.is_claimed());
        add_claim(report.types, concatenate(*result.check.type), result.is_claimed());
    }
    for (const std::string& operation : report.device.listed_operations) {
        const auto is_about_it = [&](const ConformanceCheck& check) { return check.operation == operation; };
        const auto is_refusal = [&](const CheckResult& result) {
            return is_about_it(result.check) && result.is(refused);
        };
        const auto refusals = std::ranges::count_if(report.results, is_refusal);
        if (refusals > 0 && refusals == std::ranges::count_if(suite, is_about_it))
            report.unchecked.push_back(operation);
    }
    std::ranges::sort(report.types.claimed, {},
                      [](const std::string& name) { return parse_data_type(name); });
    for (const DataTypeInfo& type : data_types) {
        if (const std::optional<bool> every = claims_every_primitive(type.type, report.results, suite)) {
            report.every_primitive.emplace(type.name, *every);
        }
    }
    report.failure = failure_of(report);
}

std::size_t count_of(std::span<const CheckResult> results, ConformanceResult result) {
    return std::ranges::count_if(results, [&](const CheckResult& one) { return one.is(result); });
}

std::vector<std::vector<CheckResult>> by_group(std::span<const CheckResult> results) {
    std::vector<std::vector<CheckResult>> groups;
    for (const CheckResult& result : results) {
        const auto found = std::ranges::find(groups, result.group(),
                                             [](const auto& group) { return group.front().group(); });
        (found == groups.end() ? groups.emplace_back() : *found).push_back(result);
    }
    return groups;
}

void print_as_json(const ConformReport& report) {
    print_json(report);
}

}  // namespace backplane::cli
