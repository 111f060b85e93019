#include <fmt/format.h>

#include "cases.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "model_files.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

namespace fs = std::filesystem;

enum class Result : std::uint8_t { passed, wrong, refused };

constexpr auto names_of(Result) {
    return std::to_array<std::string_view>({"passed", "wrong", "refused"});
}

struct CaseReport {
    std::string name;
    Result result = Result::passed;
    std::string message;
    std::uint64_t data_sets = 0;  ///< How many ran.
    std::optional<std::uint64_t> compilations;
    std::optional<double> error;  ///< Of the worst output that was compared.
};

struct CheckReport {
    std::vector<CaseReport> cases;

    [[nodiscard]] std::int64_t count(Result result) const {
        return std::ranges::count(cases, result, &CaseReport::result);
    }
};

void describe_fields(RecordOf<CaseReport> auto& report, auto& field) {
    field("name", report.name);
    field("result", report.result);
    field("message", report.message);
    field("data_sets", report.data_sets);
    field("compilations", report.compilations);
    field("error", report.error);
}

void describe_fields(RecordOf<CheckReport> auto& report, auto& field) {
    field("passed", report.count(Result::passed));
    field("wrong", report.count(Result::wrong));
    field("refused", report.count(Result::refused));
    field("cases", report.cases);
}

std::string case_name(const fs::path& folder) {
    const fs::path normal = fs::absolute(folder).lexically_normal();
    return (normal.has_filename() ? normal : normal.parent_path()).filename().string();
}

struct Finding {
    Result result = Result::passed;
    std::string message;
};

/// Describes the first output that is wrong. Random draws excuse other values, but not other types or shapes.
Finding check_data_set(Context& context, const Signature& signature, const fs::path& data_set,
                       Tolerance tolerance, std::optional<double>& worst_error) {
    bind_inputs(context, read_data_set(data_set, "input", signature.inputs));
    context.run();
    Finding finding;
    for (const auto& [name, expected] : read_data_set(data_set, "output", signature.outputs)) {
        const PortValue actual = context.output_value(name);
        const auto [error, mismatch] = compare(actual, expected, tolerance);
        worst_error = std::clamp(error, worst_error.value_or(0), unbounded_error);
        if (mismatch.empty()) continue;
        const std::string message =
            fmt::format("{}: output '{}' {}", data_set.filename().string(), name, mismatch);
        if (!signature.draws_random_numbers || !have_same_types(actual, expected)) {
            return {Result::wrong, message};
        }
        if (finding.result != Result::passed) continue;
        finding = {Result::refused, "its expected values are unrepeatable random draws (" + message + ")"};
    }
    return finding;
}

CaseReport check_case(const Session& session, const SharedArguments& shared, const fs::path& folder,
                      Tolerance tolerance) {
    CaseReport report{case_name(folder)};
    try {
        const Model model = load_model(model_of(folder)).link(session.runtime());
        const std::vector<fs::path> data_sets = find_data_sets(folder);
        if (data_sets.empty()) fail(ErrorCode::not_found, "there is no test_data_set_0 to check against");
        const Signature signature = model.signature();
        const CompiledModel compiled(session.runtime(), model, shared.placement, shared.compilation);
        Context context = session.context_for(compiled);
        for (const fs::path& data_set : data_sets) {
            const Finding finding = check_data_set(context, signature, data_set, tolerance, report.error);
            ++report.data_sets;
            if (finding.result == Result::passed) continue;
            report.result = finding.result;
            report.message = finding.message;
            if (finding.result == Result::wrong) break;
        }
        report.compilations = compiled.statistics().compilations;
    } catch (const std::exception& error) {
        const auto* failure = dynamic_cast<const Error*>(&error);
        report.result =
            failure != nullptr && failure->code() == ErrorCode::mismatch ? Result::wrong : Result::refused;
        report.message = error.what();
    }
    return report;
}

void print_case(const CaseReport& report) {
    print_line(fmt::format("{:8} {}{}{}", name_of_choice(report.result), report.name,
                           report.message.empty() ? "" : ": ", report.message));
    std::fflush(stdout);
}

}  // namespace

bool check(const SharedArguments& shared, const CheckArguments& arguments) {
    std::vector<fs::path> folders;
    for (const std::string& given : arguments.cases)
        std::ranges::copy(find_cases(given), std::back_inserter(folders));
    Session session(shared);
    CheckReport report;
    for (const fs::path& folder : folders) {
        const double done = static_cast<double>(report.cases.size()) / static_cast<double>(folders.size());
        session.progress().show("checking " + case_name(folder), done);
        session.log_about(case_name(folder));
        report.cases.push_back(check_case(session, shared, folder, arguments.tolerance));
        if (!shared.json) session.progress().interrupt([&] { print_case(report.cases.back()); });
    }
    session.progress().hide();
    if (shared.json) {
        print_json(report);
    } else {
        print_line(fmt::format("{} passed, {} wrong, {} refused", report.count(Result::passed),
                               report.count(Result::wrong), report.count(Result::refused)));
    }
    return report.count(Result::passed) == std::ssize(report.cases);
}

}  // namespace backplane::cli
