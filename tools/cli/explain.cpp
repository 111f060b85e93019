#include <fmt/format.h>

#include "cases.hpp"
#include "commands.hpp"
#include "explain_copies.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "kernel_table.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

struct ExplainReport {
    Signature signature;
    Explanation explanation;
    std::optional<std::string> graph;
};

void describe_fields(RecordOf<ExplainReport> auto& report, auto& field) {
    describe_fields(report.signature, field);
    describe_fields(report.explanation, field);
    field("graph", report.graph);
}

std::string tensor_type_text(const Port& port) {
    if (!port.element) return "a type known only in a run";
    if (!port.shape) return concatenate(*port.element, " of a shape known only in a run");
    std::vector<std::string> sizes;
    for (const Dimension& each : *port.shape)
        sizes.push_back(each.size ? concatenate(*each.size) : each.symbol);
    return concatenate(*port.element, list_text(sizes));
}

std::string port_type_text(const Port& port) {
    return concatenate(port.optional ? "optional " : "", port.sequence ? "sequence of " : "",
                       tensor_type_text(port));
}

void print_signature(const Signature& signature) {
    std::vector<Row> rows;
    rows.reserve(signature.inputs.size() + signature.outputs.size());
    for (const Port& port : signature.inputs) rows.push_back({"input", port.name, port_type_text(port)});
    for (const Port& port : signature.outputs) rows.push_back({"output", port.name, port_type_text(port)});
    print_table(rows);
}

void print_nodes(const std::vector<NodePlacement>& nodes) {
    std::vector<Row> rows = {{"NODE", "OP", "DEVICE", "REASON"}};
    for (const NodePlacement& node : nodes) {
        const std::string device = node.device.empty() ? "-" : node.device;
        rows.push_back({node.name, node.op, device + (node.fallback ? " (fallback)" : ""), node.reason});
    }
    print_line();
    print_table(rows);
}

void print_rules(const std::vector<RuleReport>& rules) {
    if (rules.empty()) return;
    std::vector<Row> rows = {{"RULE", "PATTERN", "MATCHES", "FUSED", "WHY NOT ALL"}};
    for (const RuleReport& rule : rules) {
        rows.push_back(
            {rule.name, rule.pattern, concatenate(rule.matches), concatenate(rule.fused), rule.reason});
    }
    print_line();
    print_table(rows);
}

void print_totals(const Explanation& explanation) {
    std::map<std::string, std::size_t> nodes_on;
    for (const NodePlacement& node : explanation.nodes) ++nodes_on[node.device];
    std::vector<std::string> totals;
    for (const auto& [device, count] : nodes_on) {
        if (!device.empty()) totals.push_back(counted(count, "node") + " on " + device);
    }
    if (nodes_on.contains("")) totals.push_back(counted(nodes_on[""], "node") + " without a device");
    totals.push_back(counted(explanation.kernels.size(), "kernel"));
    print_line();
    print_line(joined(totals));
}

void run_once(const CompiledModel& compiled, const std::vector<Port>& ports, const Subject& subject,
              const RandomArguments& random, Session& session) {
    Context context = session.context_for(compiled);
    if (subject.data_sets.empty()) {
        bind_inputs(context, random_inputs(ports, random));
        warm_up_on_random_inputs(context, ports, random, session);
    } else {
        bind_inputs(context, read_data_set(subject.data_sets.front(), "input", ports));
    }
    context.run();
}

}  // namespace

bool explain(const SharedArguments& shared, const ExplainArguments& arguments) {
    Session session(shared);
    const RandomArguments random{arguments.run ? arguments.dimensions : SymbolSizes()};
    const Subject subject = find_subject(arguments.subject, random);
    const Model model = session.load(subject.model);
    ExplainReport report{model.signature()};
    std::vector<SymbolRange> ranges;
    for (const auto& [symbol, size] : symbol_sizes(report.signature.inputs, arguments.dimensions)) {
        ranges.push_back({symbol, size});
    }
    const CompiledModel compiled = session.compile(model);
    if (arguments.run) {
        run_once(compiled, report.signature.inputs, subject, random, session);
    } else if (!arguments.dimensions.empty()) {
        session.watch([&](const Monitor& monitor) { compiled.warm_up(ranges, monitor); });
    }
    report.explanation = compiled.explain();
    if (arguments.graph) report.graph = model.text();
    session.progress().hide();

    if (shared.json) {
        print_json(report);
        return true;
    }
    if (arguments.dot) {
        print_dot(report.explanation);
        return true;
    }
    print_signature(report.signature);
    if (report.graph) print_text("\n" + *report.graph);
    print_nodes(report.explanation.nodes);
    for (const KernelReport& kernel : report.explanation.kernels) print_kernel(kernel);
    print_rules(report.explanation.rules);
    print_stages_and_copies(report.explanation);
    print_totals(report.explanation);
    return true;
}

}  // namespace backplane::cli
