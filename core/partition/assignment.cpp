#include "partition/assignment.hpp"

#include <backplane/graph/operations.hpp>

#include "passes/custom_nodes.hpp"
#include "passes/decompose.hpp"
#include "support/blame.hpp"

namespace backplane::core {
namespace {

/// Decomposing renumbers nodes but keeps their origins, so while devices are asked each node carries
/// the number of its root as one more origin, of this kind.
constexpr std::string_view root_marker = "#root";
constexpr int deepest_decomposition = 16;
constexpr std::int64_t most_elements_of_a_shape = 64;

std::vector<std::size_t> roots_of(const Graph& graph) {
    std::vector<std::size_t> roots;
    roots.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes) {
        const auto marker = std::ranges::find(node.origins, root_marker, &Origin::op);
        const std::size_t previous = roots.empty() ? 0 : roots.back();
        roots.push_back(marker != node.origins.end() ? std::stoull(marker->name) : previous);
    }
    return roots;
}

/// Small tensors that are computed from dimensions and constants alone.
void mark_shape_arithmetic(const Graph& graph, std::vector<Verdict>& verdicts) {
    std::vector<bool> follows_from_shapes(graph.values.size(), false);
    const auto is_known = [&](ValueId value) -> bool { return follows_from_shapes[value]; };
    const auto is_small = [&](ValueId value) {
        const Dim count = graph.type(value).element_count();
        return count.is_constant() && count.offset() <= most_elements_of_a_shape;
    };
    std::vector<bool> uses_a_dimension(graph.values.size(), false);
    const auto uses_dimension = [&](ValueId value) -> bool { return uses_a_dimension[value]; };
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        const Node& node = graph.nodes[index];
        if (node.op == Op::other || !std::ranges::all_of(node.inputs, is_known) ||
            !std::ranges::all_of(node.outputs, is_small))
            continue;
        verdicts[index].is_shape_arithmetic =
            node.op == Op::dim || std::ranges::any_of(node.inputs, uses_dimension);
        for (const ValueId output : node.outputs) {
            follows_from_shapes[output] = true;
            uses_a_dimension[output] = verdicts[index].is_shape_arithmetic;
        }
    }
}

std::optional<std::size_t> pin_of(const Node& node, const PartitionRequest& request) {
    std::optional<std::size_t> pin;
    for (const Origin& origin : node.origins) {
        const auto found = request.pins.find(origin.name);
        if (found == request.pins.end()) continue;
        if (pin && *pin != found->second) {
            fail(ErrorCode::invalid_argument, origin, " was merged with a node that is pinned to ",
                 request.devices[*pin].id, ". Pin both to one device, or use optimisation level 0");
        }
        pin = found->second;
    }
    return pin;
}

bool asks_for_pieces(const Node& node, const Support& answer) {
    // A provider need not have heard of a custom operator.
    if (has_own_pieces(node)) return answer.kind != Support::Kind::native;
    return answer.kind == Support::Kind::decompose && is_composite(node.op);
}

/// A graph as one device would receive it, with that device's answers.
struct Offer {
    Graph graph;
    std::vector<std::size_t> roots;
    std::vector<Support> answers;
    /// The roots that were taken apart, each with the device's reason for that, which may be empty.
    std::map<std::size_t, std::string> decomposed;
};

class Assigner {
public:
    Assigner(const Graph& graph, const PartitionRequest& request, const Refusals& refusals)
        : request_(request), refusals_(refusals), graph_(graph), verdicts_(graph.nodes.size()) {
        mark_shape_arithmetic(graph, verdicts_);
        for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
            verdicts_[index].accepted_by.resize(request.devices.size());
            verdicts_[index].is_custom = graph.nodes[index].op == Op::other;
            verdicts_[index].is_control_flow = is_control_flow(graph.nodes[index].op);
            if (graph.nodes[index].op != Op::constant && !verdicts_[index].is_control_flow)
                verdicts_[index].pin = pin_of(graph.nodes[index], request);
            graph_.nodes[index].origins.push_back({std::to_string(index), std::string(root_marker)});
        }
    }

    Assignment assign() && {
        for (std::size_t device = 0; device < request_.devices.size(); ++device) ask(device);
        Assignment result{{}, std::move(verdicts_), roots_of(graph_), {}};
        for (std::size_t index = 0; index < graph_.nodes.size(); ++index) {
            Node& node = graph_.nodes[index];
            std::erase_if(node.origins, [](const Origin& origin) { return origin.op == root_marker; });
            const Verdict& verdict = result.verdict(index);
            if (node.op != Op::constant && !verdict.device) {
                fail(ErrorCode::unsupported, describe(node),
                     verdict.pin ? " cannot run where it is pinned: " : " cannot run on any device: ",
                     verdict.objections);
            }
            result.devices.push_back(verdict.device.value_or(0));
        }
        result.graph = std::move(graph_);
        return result;
    }

private:
    [[nodiscard]] bool is_open_to(const Verdict& verdict, std::size_t device) const {
        if (verdict.device) return false;
        if (verdict.pin) return *verdict.pin == device;
        const Candidate& candidate = request_.devices[device];
        if (candidate.role == Candidate::Role::driver) return verdict.is_control_flow;
        if (candidate.role == Candidate::Role::author) return verdict.is_custom;
        // A device that took a region whole would not heed the pins inside it.
        if (verdict.is_control_flow && !request_.pins.empty()) return false;
        if (candidate.role != Candidate::Role::fallback) return candidate.role == Candidate::Role::wanted;
        return candidate.is_interpreter || !verdict.is_shape_arithmetic;
    }

    /// Decomposes the `open` roots for as long as the device asks for pieces.
    [[nodiscard]] Offer make_offer(const Candidate& device, const std::vector<bool>& open) const {
        Offer offer{.graph = graph_};
        for (int depth = 0;; ++depth) {
            const std::size_t count = offer.graph.nodes.size();
            offer.roots = roots_of(offer.graph);
            offer.answers = blaming("asking", device.id, [&] {
                return device.provider->supports_each(offer.graph, device.options);
            });
            if (offer.answers.size() != count) {
                fail(ErrorCode::internal, device.id, " gave ", offer.answers.size(), " answers for ", count,
                     " nodes");
            }
            std::vector<bool> selected(count, false);
            for (std::size_t index = 0; index < count && depth < deepest_decomposition; ++index) {
                selected[index] = open[offer.roots[index]] &&
                                  asks_for_pieces(offer.graph.nodes[index], offer.answers[index]);
                if (selected[index])
                    offer.decomposed.try_emplace(offer.roots[index], offer.answers[index].reason);
            }
            if (std::ranges::find(selected, true) == selected.end()) return offer;
            offer.graph = decompose(offer.graph, selected);
        }
    }

    /// The first objection to each root that has one. Asking for the pieces of another's node is none.
    [[nodiscard]] static std::map<std::size_t, std::string> objections_to(const Offer& offer,
                                                                          const std::vector<bool>& open) {
        std::map<std::size_t, std::string> objections;
        for (std::size_t index = 0; index < offer.answers.size(); ++index) {
            const Node& node = offer.graph.nodes[index];
            const Support& answer = offer.answers[index];
            if (node.op == Op::constant || answer.kind == Support::Kind::native) continue;
            if (asks_for_pieces(node, answer) && !open[offer.roots[index]]) continue;
            std::string reason =
                answer.reason.empty() ? concatenate(name_of(node), " is not supported") : answer.reason;
            if (const auto whole = offer.decomposed.find(offer.roots[index]);
                whole != offer.decomposed.end()) {
                reason = concatenate(
                    whole->second, whole->second.empty() ? "even in pieces, " : ", and in pieces, ", reason);
            }
            objections.try_emplace(offer.roots[index], std::move(reason));
        }
        return objections;
    }

    void object(std::size_t root, std::size_t device, const std::string& reason) {
        std::string& objections = verdicts_[root].objections;
        objections += concatenate(objections.empty() ? "" : "; ", request_.devices[device].id, ": ", reason);
    }

    /// The roots that the device may take. Those that were refused in a group get that objection instead.
    std::vector<bool> open_roots(std::size_t device) {
        std::vector<bool> open(verdicts_.size(), false);
        const std::vector<std::size_t> roots = roots_of(graph_);
        for (std::size_t index = 0; index < roots.size(); ++index) {
            if (graph_.nodes[index].op == Op::constant) continue;
            open[roots[index]] = is_open_to(verdicts_[roots[index]], device);
        }
        for (const auto& [subject, reason] : refusals_) {
            if (subject.second != device || !open[subject.first]) continue;
            open[subject.first] = false;
            object(subject.first, device, reason);
        }
        return open;
    }

    void ask(std::size_t device) {
        std::vector<bool> open = open_roots(device);
        // A composite with a declined piece goes whole to the next device, so it must not stay decomposed.
        for (bool settled = false; !settled && std::ranges::find(open, true) != open.end();) {
            Offer offer = make_offer(request_.devices[device], open);
            const std::map<std::size_t, std::string> objections = objections_to(offer, open);
            settled = true;
            for (const auto& [root, reason] : objections) {
                if (!open[root]) continue;
                open[root] = false;
                object(root, device, reason);
                settled = settled && !offer.decomposed.contains(root);
            }
            if (!settled) continue;
            for (std::size_t root = 0; root < verdicts_.size(); ++root) {
                verdicts_[root].accepted_by[device] =
                    !objections.contains(root) && !refusals_.contains({root, device});
                if (open[root]) verdicts_[root].device = device;
            }
            graph_ = std::move(offer.graph);
        }
    }

    const PartitionRequest& request_;
    const Refusals& refusals_;
    Graph graph_;
    std::vector<Verdict> verdicts_;
};

/// A broadcast is made where it is read, so that only its small operand is copied.
void move_broadcasts_to_readers(Assignment& assignment) {
    const Graph& graph = assignment.graph;
    std::vector<std::set<std::size_t>> readers(graph.values.size());
    for (const ValueId output : graph.outputs) readers[output].insert(SIZE_MAX);
    for (std::size_t index = graph.nodes.size(); index-- > 0;) {
        const Node& node = graph.nodes[index];
        const Verdict& verdict = assignment.verdict(index);
        if (node.op == Op::broadcast && !verdict.pin && readers[node.output()].size() == 1) {
            const std::size_t reader = *readers[node.output()].begin();
            if (reader != SIZE_MAX && verdict.accepted_by[reader]) assignment.devices[index] = reader;
        }
        for (const ValueId input : node.inputs) readers[input].insert(assignment.devices[index]);
    }
}

}  // namespace

bool Assignment::can_duplicate(std::size_t node, std::size_t device) const {
    const Op op = graph.nodes[node].op;
    if (op == Op::constant) return true;
    if (op != Op::iota && op != Op::dim) return false;
    return devices[node] == device || (!verdict(node).pin && verdict(node).accepted_by[device]);
}

Assignment assign_devices(const Graph& graph, const PartitionRequest& request, const Refusals& refusals) {
    Assignment assignment = Assigner(graph, request, refusals).assign();
    move_broadcasts_to_readers(assignment);
    return assignment;
}

std::string describe(const Node& node) {
    return node.origins.empty() ? concatenate("operation ", name_of(node))
                                : concatenate(node.origins.front());
}

}  // namespace backplane::core
