#include "partition/fusion_rules.hpp"

#include <backplane/sdk/patterns.hpp>

#include "passes/custom_nodes.hpp"
#include "passes/excerpt.hpp"
#include "passes/passes.hpp"
#include "support/blame.hpp"

namespace backplane::core {
namespace {

/// Where a model imports no domain, its operators mean what they first meant.
constexpr std::int64_t version_for_rules = 1;

struct Replacement {
    std::size_t index;  ///< Of the match's last node.
    Node node;
    std::vector<Dim> requirements;
};

Graph with_replacements(Graph graph, const std::vector<Replacement>& replacements) {
    for (const auto& [index, node, requirements] : replacements) {
        graph.nodes[index] = node;
        graph.requirements.insert(graph.requirements.end(), requirements.begin(), requirements.end());
    }
    return graph;
}

void count_by_rule(const Graph& graph, std::map<std::string_view, std::uint64_t>& counts) {
    for (const Node& node : graph.nodes) {
        if (rule_of(node).empty()) continue;
        ++counts[rule_of(node)];
        count_by_rule(node.regions.front(), counts);
    }
}

void collect_variables(const detail::PatternTerm& term, std::vector<std::string>& names) {
    if (term.kind == detail::PatternTerm::Kind::variable &&
        std::ranges::count(names, term.names.front()) == 0)
        names.push_back(term.names.front());
    for (const detail::PatternTerm& operand : term.operands) collect_variables(operand, names);
}

/// An operand's position is all that tells a kernel which one it is, so only the last ones may be absent.
std::vector<ValueId> operands_of(const Match& match, const Pattern& pattern) {
    std::vector<std::string> variables;
    collect_variables(pattern.root(), variables);
    std::vector<ValueId> operands;
    for (const std::string& name : std::span(variables).first(match.operands.size())) {
        const std::optional<ValueId> value = match.find(name);
        if (!value)
            fail(ErrorCode::unsupported, "the match lacks '", name,
                 "', and only last operands may be absent");
        operands.push_back(*value);
    }
    return operands;
}

class RuleApplication {
public:
    RuleApplication(Graph& graph, const ActiveRule& active, const PartitionRequest& request,
                    Requirements requirements)
        : graph_(graph),
          active_(active),
          request_(request),
          requirements_(requirements),
          report_{active.rule.name, active.rule.op, active.rule.pattern} {}

    RuleReport run() && {
        std::vector<Replacement> offered;
        for (const Match& match : PatternMatcher(graph_).take(active_.pattern)) {
            ++report_.matches;
            try {
                offered.push_back(replacement_for(match));
            } catch (const Error& error) {
                if (error.code() == ErrorCode::device_lost) throw;
                object(*match.nodes.back(), error.what());
            }
        }
        const std::vector<Replacement> taken = those_taken(std::move(offered));
        report_.fused = taken.size();
        if (!taken.empty()) graph_ = remove_dead_nodes(with_replacements(std::move(graph_), taken));
        return std::move(report_);
    }

private:
    Replacement replacement_for(const Match& match) {
        Node node{.other_name = active_.rule.op,
                  .inputs = operands_of(match, active_.pattern),
                  .outputs = {match.result}};
        for (const Node* part : match.nodes) {
            for (const Origin& origin : part->origins) {
                if (request_.pins.contains(origin.name)) fail(ErrorCode::unsupported, origin, " is pinned");
                if (std::ranges::count(node.origins, origin) == 0) node.origins.push_back(origin);
            }
        }
        std::vector<Dim> requirements;
        if (active_.source) {
            Node call = node;
            call.outputs.clear();
            DefinedNode defined = define_custom_node(*active_.source, builder_, call, version_for_rules);
            if (defined.results != std::vector{graph_.type(match.result)}) {
                fail(ErrorCode::unsupported, node.other_name, " gives ", list_text(defined.results),
                     ", but the pattern ", graph_.type(match.result));
            }
            if (requirements_ == Requirements::are_final && !defined.requirements.empty()) {
                fail(ErrorCode::unsupported, node.other_name,
                     " takes only some sizes, and those of a loop or branch are not known yet");
            }
            node.attributes = std::move(defined.node.attributes);
            requirements = std::move(defined.requirements);
        }
        node.attributes.insert_or_assign(std::string(rule_attribute), active_.rule.name);
        node.regions.push_back(
            excerpt(builder_, node.outputs, node.inputs, [](ValueId) { return false; }).graph);
        return {static_cast<std::size_t>(match.nodes.back() - graph_.nodes.data()), std::move(node),
                std::move(requirements)};
    }

    std::vector<Replacement> those_taken(std::vector<Replacement> offered) {
        if (offered.empty()) return {};
        const Graph offer = with_replacements(graph_, offered);
        std::vector<bool> is_taken(offer.nodes.size(), false);
        std::vector<std::string> objections(offer.nodes.size());
        for (const Candidate& device : request_.devices) {
            if (device.role != Candidate::Role::wanted) continue;
            const std::vector<Support> answers = blaming(
                "asking", device.id, [&] { return device.provider->supports_each(offer, device.options); });
            for (const Replacement& replacement : offered) {
                const Support& answer = answers.at(replacement.index);
                if (answer.kind == Support::Kind::native) is_taken[replacement.index] = true;
                std::string& text = objections[replacement.index];
                text += concatenate(
                    text.empty() ? "" : "; ", device.id, ": ",
                    answer.reason.empty() ? "it has no kernel for " + active_.rule.op : answer.reason);
            }
        }
        for (const Replacement& replacement : offered) {
            if (!is_taken[replacement.index]) object(replacement.node, objections[replacement.index]);
        }
        std::erase_if(offered, [&](const Replacement& replacement) { return !is_taken[replacement.index]; });
        return offered;
    }

    void object(const Node& node, std::string_view reason) {
        if (!report_.reason.empty()) return;
        if (!node.origins.empty()) report_.reason = concatenate(node.origins.back(), ": ");
        report_.reason += reason;
    }

    Graph& graph_;
    FoldingBuilder builder_{graph_};  ///< Only tells what is known. It adds no node.
    const ActiveRule& active_;
    const PartitionRequest& request_;
    Requirements requirements_;
    RuleReport report_;
};

}  // namespace

RuleReport apply_rule(Graph& graph, const ActiveRule& rule, const PartitionRequest& request,
                      Requirements requirements) {
    return RuleApplication(graph, rule, request, requirements).run();
}

void recount_fused(std::vector<RuleReport>& reports, const Graph& placed) {
    std::map<std::string_view, std::uint64_t> whole;
    count_by_rule(placed, whole);
    // Rules may share a name, and so a count.
    for (RuleReport& report : reports) {
        const std::uint64_t kept = std::min(report.fused, whole[report.name]);
        whole[report.name] -= kept;
        if (std::exchange(report.fused, kept) != kept && report.reason.empty())
            report.reason = "its nodes went to another device";
    }
}

KernelStep step_of_fused(const Node& node) {
    const Graph& pieces = node.regions.front();
    std::vector<const Node*> nodes;
    nodes.reserve(pieces.nodes.size());
    for (const Node& piece : pieces.nodes) nodes.push_back(&piece);
    KernelStep step{.name = node.other_name, .description = node.other_name};
    for (const Origin& origin : node.origins) step.nodes.push_back(origin.name);
    credit_fusion(step, std::string(rule_of(node)), traffic_saved(pieces, nodes));
    return step;
}

}  // namespace backplane::core
