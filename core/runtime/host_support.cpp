#include "runtime/host_support.hpp"

#include "import/messages.hpp"
#include "import/normalize.hpp"
#include "runtime/model.hpp"
#include "runtime/node_groups.hpp"

namespace backplane::core {
namespace {

/// No operator is in it, so a node that is put there is neither read nor rewritten.
constexpr std::string_view withheld_domain = "ai.backplane.withheld";

class SupportFinder {
public:
    SupportFinder(SourceModel source, SupportRequest& request)
        : wiring_(source.nodes.size()), declared_(std::move(request.results)) {
        name_nodes(source);
        for (const std::size_t position : request.withheld) {
            if (position >= nodes_.size())
                fail(ErrorCode::invalid_argument, "there is no node ", position, " to withhold");
            source.nodes[position].domain = withheld_domain;
            decline(position, "the host runs it");
        }
        for (const Declaration& input : source.inputs) declared_.insert_or_assign(input.name, input);
        model_ = std::make_shared<const SourceModel>(normalize(source));
        for (const SourceNode& node : model_->nodes) trace(node);
    }

    void ask(const std::shared_ptr<Runtime>& runtime, CompileRequest request) {
        request.no_fallback = false;
        const Scope scope{.model = model_, .custom = look_up_operators(*model_, runtime->operators())};
        const ProgramCompiler compiler(runtime, scope, request);
        Trial trial = lower_on_trial(model_, scope.custom, declared_);
        for (const auto& [node, reason] : trial.refused) decline_owners(node->name, reason);
        for (const SourceNode* node : trial.undecided) judge_by_types(*node, compiler);
        for (const auto& [node, reason] : compiler.declined_nodes(std::move(trial.graph)))
            decline_owners(node.name, reason);
    }

    SupportReport report(bool only_tensors_cross) && {
        for (;;) {
            std::vector<NodeGroup> groups = group_supported(nodes_, wiring_, *model_);
            if (!only_tensors_cross || !decline_where_others_cross(groups))
                return {std::move(nodes_), std::move(groups)};
        }
    }

private:
    /// Later stages know a node only by its name, so no two may share one.
    void name_nodes(SourceModel& source) {
        for (SourceNode& node : source.nodes) {
            const std::size_t position = nodes_.size();
            node.name = origin_of(node, position).name;
            nodes_.push_back({node.name, node.op_type, true, {}});
            while (!positions_.emplace(node.name, position).second) node.name += concatenate('#', position);
        }
    }

    /// `outer` is one of the host's nodes, or a piece of one.
    void trace(const SourceNode& outer) {
        const std::size_t position = positions_.at(outer.name);
        Wiring& wiring = wiring_[position];
        wiring.reads.insert(outer.inputs.begin(), outer.inputs.end());
        wiring.reads.insert(outer.captures.begin(), outer.captures.end());
        wiring.gives.insert(outer.outputs.begin(), outer.outputs.end());
        wiring.reads.erase("");
        wiring.gives.erase("");
        for_each_within(outer, [&](const SourceNode& node) { owners_[node.name].insert(position); });
    }

    void decline(std::size_t position, const std::string& reason) {
        if (std::exchange(nodes_[position].supported, false)) nodes_[position].reason = reason;
    }

    void decline_owners(const std::string& node, const std::string& reason) {
        for (const std::size_t position : owners_[node]) decline(position, reason);
    }

    void judge_by_types(const SourceNode& node, const ProgramCompiler& compiler) {
        for (const auto* names : {&node.inputs, &node.outputs}) {
            for (const std::string& name : *names) {
                const auto found = declared_.find(name);
                const auto element = found != declared_.end() ? found->second.element : std::nullopt;
                if (!element || is_storage_only(*element) || compiler.computes_in(*element)) continue;
                decline_owners(node.name, concatenate("'", name, "' has type ", *element,
                                                      ", which the device does not compute in"));
            }
        }
    }

    /// Returns whether there were any such nodes.
    bool decline_where_others_cross(const std::vector<NodeGroup>& groups) {
        bool has_declined = false;
        for (const NodeGroup& group : groups) {
            for (const auto* names : {&group.inputs, &group.outputs}) {
                for (const std::string& name : *names) {
                    const auto found = declared_.find(name);
                    if (found == declared_.end() || !(found->second.is_sequence || found->second.is_optional))
                        continue;
                    for (const std::uint64_t node : group.nodes) {
                        if (wiring_[node].reads.contains(name) || wiring_[node].gives.contains(name))
                            decline(node,
                                    concatenate("'", name,
                                                "' is no tensor, and cannot be exchanged with the host"));
                    }
                    has_declined = true;
                }
            }
        }
        return has_declined;
    }

    std::vector<NodeSupport> nodes_;
    std::vector<Wiring> wiring_;
    Declarations declared_;
    std::map<std::string, std::size_t> positions_;
    /// By the name of any node: the host's nodes that it is, or is inside of.
    std::map<std::string, std::set<std::size_t>> owners_;
    std::shared_ptr<const SourceModel> model_;
};

}  // namespace

SupportReport support_of(const std::shared_ptr<Runtime>& runtime, SourceModel source,
                         SupportRequest request) {
    SupportFinder finder(std::move(source), request);
    finder.ask(runtime, std::move(request.compiling));
    return std::move(finder).report(request.only_tensors_cross);
}

}  // namespace backplane::core
