#include "conform_report.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using enum ConformanceResult;

constexpr std::array all_results{passed, wrong, refused, skipped};

void print_heading(const CheckedDevice& device) {
    constexpr std::array kinds{"hardware", "a software device", "a stand-in"};
    print_line(concatenate(device.id, ": ", device.name, " (",
                           kinds.at(static_cast<std::size_t>(device.realization)), ")"));
    if (device.others.empty()) return;
    print_line(concatenate("Not checked: ", abridged(device.others),
                           ". To check one, replace --plugin with --plugin-path, and add --device ",
                           device.others.front()));
}

void print_each(const ConformReport& report) {
    print_line();
    for (const CheckResult& result : report.results) {
        std::string label = name_of_choice(result.outcome.result);
        label.resize(9, ' ');
        const std::string& message = result.outcome.message;
        print_line(concatenate(label, result.check.name, message.empty() ? "" : ": ", message));
    }
}

std::string grid_cell(const ConformReport& report, const std::string& operation, const std::string& type) {
    std::string cell;
    for (const CheckResult& result : report.results) {
        if (result.check.operation != operation || result.check.type != parse_data_type(type)) continue;
        if (result.is(wrong)) return "WRONG";
        if (result.is(passed)) cell = "ok";
        if (result.is(refused) && cell.empty()) cell = "-";
    }
    return cell;
}

/// Operations and types that the device has nothing of are left out.
void print_grid(const ConformReport& report) {
    if (report.operations.claimed.empty()) return;
    std::vector<Row> rows = {{"OPERATION"}};
    std::ranges::copy(report.types.claimed, std::back_inserter(rows.back()));
    for (const std::string& operation : report.operations.claimed) {
        rows.push_back({operation});
        for (const std::string& type : report.types.claimed) {
            rows.back().push_back(grid_cell(report, operation, type));
        }
    }
    print_line();
    print_table(rows);
}

void print_groups(const ConformReport& report) {
    std::vector<Row> rows = {{"GROUP", "PASSED", "WRONG", "REFUSED", "SKIPPED"}};
    for (const std::vector<CheckResult>& group : by_group(report.results)) {
        rows.push_back({group.front().group()});
        for (const ConformanceResult result : all_results) {
            rows.back().push_back(std::to_string(count_of(group, result)));
        }
    }
    print_line();
    print_table(rows);
}

void print_failures(const ConformReport& report) {
    for (const CheckResult& result : report.results) {
        if (!result.is(wrong)) continue;
        print_line();
        print_line(concatenate("wrong: ", result.check.name, ": ", result.outcome.message));
        print_line("  " + result.replay);
    }
}

/// The checks of custom operators say what they had to leave out.
void print_gaps(const ConformReport& report) {
    for (const CheckResult& result : report.results) {
        if (result.is(wrong) || !result.outcome.message.starts_with("not checked")) continue;
        print_line();
        print_line(concatenate(result.check.name, ": ", result.outcome.message));
    }
}

void print_claims(const ConformReport& report) {
    if (report.operations.checked.empty()) return;
    const auto share = [](const Claims& claims, const char* noun) {
        return concatenate(claims.claimed.size(), " of ", counted(claims.checked.size(), noun));
    };
    std::vector<std::string> complete = report.types.claimed;
    std::erase_if(complete, [&](const std::string& type) {
        return !report.every_primitive.contains(type) || !report.every_primitive.at(type);
    });
    print_line(concatenate("Claims ", share(report.operations, "operation"), " and ",
                           share(report.types, "type"), complete.empty() ? "" : ", with every primitive in ",
                           joined(complete)));
    if (report.unchecked.empty()) return;
    print_line("Listed, but not checked, since it takes no variant: " + joined(report.unchecked) +
               ". Use `backplane verify` on a model that has them");
}

void print_verdict(const ConformReport& report) {
    std::vector<std::string> counts;
    counts.reserve(all_results.size());
    for (const ConformanceResult result : all_results) {
        counts.push_back(concatenate(count_of(report.results, result), ' ', name_of_choice(result)));
    }
    print_line(joined(counts));
    print_line(report.device.id + (report.failure ? " fails: " + *report.failure : " passes"));
}

}  // namespace

void print_as_tables(const ConformReport& report, bool verbose) {
    print_heading(report.device);
    if (verbose) print_each(report);
    print_grid(report);
    print_groups(report);
    print_failures(report);
    if (!verbose) print_gaps(report);
    print_line();
    print_claims(report);
    print_verdict(report);
}

}  // namespace backplane::cli
