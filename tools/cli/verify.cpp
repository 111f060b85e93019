#include <fmt/format.h>

#include <backplane/api/verification.hpp>

#include "cases.hpp"
#include "commands.hpp"
#include "input_files.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

namespace fs = std::filesystem;

struct VerifyReport {
    std::string inputs;
    Verification verification;
};

void describe_fields(RecordOf<VerifyReport> auto& report, auto& field) {
    const std::optional<Difference>& difference = report.verification.difference;
    field("agrees", !difference);
    if (difference && !difference->nodes.empty()) {
        field("node", difference->nodes.front().name);
        field("op", difference->nodes.front().op);
    }
    if (difference) field("error", difference->error);
    field("inputs", report.inputs);
    describe_fields(report.verification, field);
}

/// Fails now rather than after a long search.
void expect_room_for_case(const fs::path& folder) {
    std::error_code ignored;
    if (!fs::exists(folder, ignored) || (fs::is_directory(folder, ignored) && fs::is_empty(folder, ignored)))
        return;
    fail(ErrorCode::invalid_argument, "'", folder.string(),
         "' is in use. --save needs a new or empty folder");
}

bool runs_right(Context& context) try {
    context.run();
    return true;
} catch (const Error& error) {
    if (error.code() != ErrorCode::mismatch) throw;
    return false;
}

/// Runs until the first difference, and says on which inputs.
std::string run_all(Context& context, const std::vector<Port>& ports, const Subject& subject,
                    const VerifyArguments& arguments, Session& session) {
    if (!arguments.input_files.empty()) {
        bind_inputs(context, read_inputs(ports, arguments.input_files, session.progress()));
        runs_right(context);
        return "the given files";
    }
    if (subject.data_sets.empty()) {
        bind_inputs(context, random_inputs(ports, arguments.random));
        warm_up_on_random_inputs(context, ports, arguments.random, session);
        runs_right(context);
        return random_inputs_text(ports, arguments.random);
    }
    for (const fs::path& data_set : subject.data_sets) {
        bind_inputs(context, read_data_set(data_set, "input", ports));
        if (!runs_right(context)) return data_set.string();
    }
    return counted(subject.data_sets.size(), "data set");
}

void print_difference(const Difference& found, const std::string& inputs) {
    std::vector<std::string> nodes;
    nodes.reserve(found.nodes.size());
    for (const NodeName& node : found.nodes) nodes.push_back(fmt::format("{} ({})", node.name, node.op));
    const char* remark = !found.repeats ? "; right when compiled and run again"
                         : found.fused  ? "; each is right when compiled alone"
                                        : "";
    const bool is_finite = found.error < unbounded_error;
    std::vector<Row> rows = {
        {nodes.size() == 1 ? "node" : "nodes", abridged(nodes)},
        {found.operations.size() == 1 ? "operation" : "operations", abridged(found.operations) + remark},
        {"output",
         fmt::format("{}, {}", found.output.empty() ? "an inner result" : found.output, found.type)},
        {"wrong", fmt::format("{} of {}", found.wrong_elements, counted(found.elements, "element"))},
        {"worst", fmt::format("{} at {}, but {} was expected", found.actual, list_text(found.position),
                              found.expected)},
        {"error",
         is_finite ? fmt::format("{:.1e} (tolerance {:g})", found.error, found.tolerance) : "not finite"},
        {"inputs", inputs}};
    if (found.saved) rows.push_back({"saved in", *found.saved});
    if (found.not_saved) rows.push_back({"not saved", *found.not_saved});
    print_line(found.device + " differs from reference");
    print_table(rows, "  ");
}

void print_agreement(const Verification& verification, const std::string& inputs) {
    if (verification.checked.empty()) return print_line("No kernel was compared with reference");
    for (const auto& [device, count] : verification.checked) {
        print_line(fmt::format("{} agrees with reference in {}", device, counted(count, "kernel run")));
    }
    const char* remark = verification.rounding_only > 0 ? ", which rounding explains" : "";
    print_table(
        {{"largest error", fmt::format("{:.1e}{}", verification.largest_error, remark)}, {"inputs", inputs}},
        "  ");
}

}  // namespace

bool verify(const SharedArguments& shared, const VerifyArguments& arguments) {
    if (!shared.compilation.verify_save_folder.empty())
        expect_room_for_case(shared.compilation.verify_save_folder);
    const Subject subject = find_subject(arguments.subject, arguments.random);
    Session session(shared);
    const Model model = session.load(subject.model);
    const CompiledModel compiled = session.compile(model);
    Context context = session.context_for(compiled);
    session.progress().show("verifying");
    const std::string inputs = run_all(context, model.signature().inputs, subject, arguments, session);
    session.progress().hide();

    const Verification verification = verification_of(compiled);
    for (const UncheckedKernel& kernel : verification.unchecked) {
        print_message("warning",
                      fmt::format("a kernel on {} was not compared: {}", kernel.device, kernel.reason));
    }
    if (shared.json) {
        print_json(VerifyReport{inputs, verification});
    } else if (verification.difference) {
        print_difference(*verification.difference, inputs);
    } else {
        print_agreement(verification, inputs);
    }
    return !verification.difference;
}

}  // namespace backplane::cli
