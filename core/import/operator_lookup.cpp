#include "import/operator_lookup.hpp"

#include "import/iteration_forms.hpp"
#include "import/lowering/custom_operators.hpp"
#include "import/normalize.hpp"

namespace backplane::core::lowering {
namespace {

bool may_use_its_domain(const SourceNode& node) {
    return node.domain != scan_domain || !node.stands_for.empty();
}

template <typename Entry>
std::optional<Entry> find_in(const std::map<OperatorName, Entry>& table, const SourceNode& node) {
    const auto found = table.find({node.domain, node.op_type});
    return found != table.end() && may_use_its_domain(node) ? std::optional(found->second) : std::nullopt;
}

template <typename Entry>
std::map<OperatorName, Entry> table_of(std::initializer_list<std::vector<Entry>> families) {
    std::map<OperatorName, Entry> table;
    for (const std::vector<Entry>& family : families) {
        for (const Entry& entry : family) table.emplace(OperatorName(entry.domain, entry.name), entry);
    }
    return table;
}

}  // namespace

const std::map<OperatorName, Structure>& onnx_structures() {
    static const auto table = table_of({control_flow_structures(), sequence_structures()});
    return table;
}

std::optional<Operator> find_operator(const SourceNode& node) {
    static const auto of_scans = table_of({scan_operators()});
    if (node.domain == own_domain && parse_op(node.op_type) != Op::other)
        return Operator{node.op_type, own_operation};
    return find_in(node.domain == scan_domain ? of_scans : onnx_operators(), node);
}

std::optional<Structure> find_structure(const SourceNode& node) {
    return find_in(onnx_structures(), node);
}

void expect_opset_from(const SourceNode& node, std::int64_t since) {
    if (!node.domain.empty()) return;
    expect(node.opset != 0, "the model does not say which opset of ONNX it uses");
    if (node.opset >= since && node.opset <= newest_opset) return;
    fail(ErrorCode::unsupported, "the model uses opset ", node.opset, ", but opsets ", oldest_opset, " to ",
         newest_opset, " are supported. Convert it with onnx.version_converter.");
}

void expect_known_within(const SourceNode& outer, const CustomOperators& custom) {
    for_each_within(outer, [&](const SourceNode& node) {
        if (const std::optional<Operator> entry = find_operator(node))
            return expect_opset_from(node, entry->since);
        if (find_structure(node)) return expect_opset_from(node, 1);
        if (custom.contains(full_name_of(node))) return;
        fail(ErrorCode::unsupported, "the operator ", node.op_type, " (domain '",
             node.domain.empty() ? "ai.onnx" : node.domain, "') is not supported");
    });
}

}  // namespace backplane::core::lowering

namespace backplane::core {
namespace {

/// The first node of each operator that is not built in, in the model's order.
std::vector<const SourceNode*> foreign_nodes_of(const SourceModel& model) {
    std::set<lowering::OperatorName> kinds;
    std::vector<const SourceNode*> nodes;
    const auto look_up = [&](const SourceNode& node) {
        if (lowering::find_operator(node) || lowering::find_structure(node)) return;
        if (kinds.emplace(node.domain, node.op_type).second) nodes.push_back(&node);
    };
    for (const SourceNode& node : model.nodes) for_each_within(node, look_up);
    return nodes;
}

bool may_be_custom(const SourceNode& node) {
    return !node.domain.empty() && !node.domain.starts_with(own_domain);
}

}  // namespace

std::set<std::string> custom_operators_of(const SourceModel& model) {
    std::set<std::string> names;
    for (const SourceNode* node : foreign_nodes_of(model)) {
        if (may_be_custom(*node)) names.insert(full_name_of(*node));
    }
    return names;
}

void expect_known_operators(const Scope& scope) {
    std::vector<const SourceNode*> missing = foreign_nodes_of(*scope.model);
    std::erase_if(missing, [&](const SourceNode* node) {
        return scope.custom && scope.custom->contains(full_name_of(*node));
    });
    if (missing.empty()) return;
    std::string list;
    for (const SourceNode* node : missing) {
        list += concatenate(list.empty() ? "" : ", ", node->op_type, " (domain '",
                            node->domain.empty() ? "ai.onnx" : node->domain, "', node '", node->name, "')");
    }
    const bool needs_plugin =
        std::ranges::any_of(missing, [](const auto* node) { return may_be_custom(*node); });
    fail(ErrorCode::unsupported, "the model uses ",
         missing.size() == 1 ? "an operator that is" : "operators that are", " not supported: ", list,
         ". The manual's page on ONNX lists those that are.",
         needs_plugin ? " A custom operator needs its plugin on the search path." : "");
}

}  // namespace backplane::core
