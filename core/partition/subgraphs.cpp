#include "partition/subgraphs.hpp"

#include <unordered_map>

namespace backplane::core {
namespace {

constexpr std::size_t none = SIZE_MAX;

/// The index of the node that computes each value; `none` for inputs.
std::vector<std::size_t> producer_indices(const Graph& graph) {
    std::vector<std::size_t> producers(graph.values.size(), none);
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        for (const ValueId output : graph.nodes[index].outputs) producers[output] = index;
    }
    return producers;
}

/// Adds the requirements that speak only of symbols which `subgraph` has.
void inherit_requirements(const Graph& whole, Graph& subgraph) {
    if (whole.requirements.empty()) return;
    const std::vector<std::string> symbols = symbols_of(subgraph);
    const auto is_foreign = [&](const Dim::Atom& atom) {
        return !std::ranges::binary_search(symbols, atom.name);
    };
    for (const Dim& requirement : whole.requirements) {
        if (!any_symbol(requirement, is_foreign)) subgraph.requirements.push_back(requirement);
    }
}

class Extractor {
public:
    Extractor(const Assignment& assignment, const std::vector<std::size_t>& producers, const Group& group)
        : assignment_(assignment), producers_(producers), result_{group.device, {}, {}, {}, {}} {
        for (const std::size_t node : group.nodes) {
            for (const ValueId input : assignment.graph.nodes[node].inputs) provide(input);
            copy_node(node);
        }
    }

    /// Marks the values that this subgraph takes from outside.
    void mark_inputs(std::vector<bool>& wanted) const {
        for (const ValueId input : result_.inputs) wanted[input] = true;
    }

    Subgraph finish(const Group& group, const std::vector<bool>& wanted) && {
        for (const std::size_t node : group.nodes) {
            for (const ValueId output : assignment_.graph.nodes[node].outputs) {
                if (!wanted[output]) continue;
                result_.outputs.push_back(output);
                result_.graph.outputs.push_back(local_.at(output));
            }
        }
        inherit_requirements(assignment_.graph, result_.graph);
        return std::move(result_);
    }

private:
    ValueId copy_value(ValueId value) {
        result_.graph.values.push_back(assignment_.graph.values[value]);
        return local_[value] = static_cast<ValueId>(result_.graph.values.size() - 1);
    }

    void copy_node(std::size_t index) {
        Node node = assignment_.graph.nodes[index];
        for (ValueId& input : node.inputs) input = local_.at(input);
        for (ValueId& output : node.outputs) output = copy_value(output);
        result_.graph.nodes.push_back(std::move(node));
        result_.nodes.push_back(index);
    }

    void provide(ValueId value) {
        if (local_.contains(value)) return;
        const std::size_t producer = producers_[value];
        if (producer != none && assignment_.can_duplicate(producer, result_.device)) {
            copy_node(producer);
        } else {
            result_.inputs.push_back(value);
            result_.graph.inputs.push_back(copy_value(value));
        }
    }

    const Assignment& assignment_;
    const std::vector<std::size_t>& producers_;
    Subgraph result_;
    std::unordered_map<ValueId, ValueId> local_;
};

/// Which nodes need a place in a group, and which wait for which.
struct Dependencies {
    std::vector<bool> needed;
    std::vector<std::size_t> unmet;
    std::vector<std::vector<std::size_t>> readers;
};

Dependencies dependencies_of(const Assignment& assignment) {
    const Graph& graph = assignment.graph;
    const std::size_t count = graph.nodes.size();
    const std::vector<std::size_t> producers = producer_indices(graph);
    Dependencies found{
        std::vector<bool>(count), std::vector<std::size_t>(count), {count, std::vector<std::size_t>()}};
    for (const ValueId output : graph.outputs) {
        const std::size_t producer = producers[output];
        if (producer != none && graph.nodes[producer].op != Op::constant) found.needed[producer] = true;
    }
    for (std::size_t index = count; index-- > 0;) {
        if (!found.needed[index]) continue;
        for (const ValueId input : graph.nodes[index].inputs) {
            const std::size_t producer = producers[input];
            if (producer == none || assignment.can_duplicate(producer, assignment.devices[index])) continue;
            found.needed[producer] = true;
            found.readers[producer].push_back(index);
            ++found.unmet[index];
        }
    }
    return found;
}

/// Nodes that can wait are ready long before they are needed. They join their first reader, which can then
/// fuse them or compute them once, instead of receiving their result from an earlier kernel in each run.
std::vector<Group> with_preparations_delayed(const Assignment& assignment, std::vector<Group> groups,
                                             const std::vector<std::vector<std::size_t>>& readers) {
    const std::vector<bool> can_wait = nodes_that_can_wait(assignment.graph);
    std::vector<std::size_t> group_of(can_wait.size(), none);
    for (std::size_t group = 0; group < groups.size(); ++group) {
        for (const std::size_t node : std::exchange(groups[group].nodes, {})) group_of[node] = group;
    }
    for (std::size_t node = can_wait.size(); node-- > 0;) {
        std::size_t first = none;
        for (const std::size_t reader : readers[node]) first = std::min(first, group_of[reader]);
        if (can_wait[node] && first != none && groups[first].device == assignment.devices[node])
            group_of[node] = first;
        if (group_of[node] != none) groups[group_of[node]].nodes.push_back(node);
    }
    std::vector<Group> merged;
    for (const Group& group : groups) {
        if (group.nodes.empty()) continue;
        if (merged.empty() || merged.back().device != group.device) merged.push_back({group.device, {}});
        merged.back().nodes.insert(merged.back().nodes.end(), group.nodes.begin(), group.nodes.end());
    }
    for (Group& group : merged) std::ranges::sort(group.nodes);
    return merged;
}

}  // namespace

std::vector<bool> nodes_that_can_wait(const Graph& graph) {
    std::vector<bool> varies(graph.values.size(), false);
    for (const ValueId input : graph.inputs) varies[input] = true;
    std::vector<bool> can_wait;
    can_wait.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes) {
        const bool reads_input =
            std::ranges::any_of(node.inputs, [&](ValueId x) -> bool { return varies[x]; });
        for (const ValueId output : node.outputs) varies[output] = reads_input;
        can_wait.push_back(!reads_input || node.op == Op::broadcast);
    }
    return can_wait;
}

// A topological sort that stays on one device for as long as it has a node whose operands are ready.
std::vector<Group> group_nodes(const Assignment& assignment) {
    Dependencies dependencies = dependencies_of(assignment);
    std::vector<bool>& waiting = dependencies.needed;
    std::map<std::size_t, std::vector<std::size_t>> ready;
    for (std::size_t node = 0; node < waiting.size(); ++node) {
        if (waiting[node] && dependencies.unmet[node] == 0) ready[assignment.devices[node]].push_back(node);
    }
    std::vector<Group> groups;
    for (std::size_t first = 0; first < waiting.size(); ++first) {
        if (!waiting[first]) continue;
        Group& group = groups.emplace_back(Group{assignment.devices[first], {}});
        for (std::vector<std::size_t>& queue = ready[group.device]; !queue.empty();) {
            const std::size_t node = group.nodes.emplace_back(queue.back());
            queue.pop_back();
            waiting[node] = false;
            for (const std::size_t reader : dependencies.readers[node]) {
                if (--dependencies.unmet[reader] == 0) ready[assignment.devices[reader]].push_back(reader);
            }
        }
    }
    return with_preparations_delayed(assignment, std::move(groups), dependencies.readers);
}

std::vector<Subgraph> extract_subgraphs(const Assignment& assignment, const std::vector<Group>& groups) {
    const std::vector<std::size_t> producers = producer_indices(assignment.graph);
    std::vector<bool> wanted(assignment.graph.values.size(), false);
    for (const ValueId output : assignment.graph.outputs) wanted[output] = true;
    std::vector<Extractor> extractors;
    extractors.reserve(groups.size());
    for (const Group& group : groups)
        extractors.emplace_back(assignment, producers, group).mark_inputs(wanted);

    std::vector<Subgraph> subgraphs;
    subgraphs.reserve(groups.size());
    for (std::size_t index = 0; index < groups.size(); ++index) {
        subgraphs.push_back(std::move(extractors[index]).finish(groups[index], wanted));
    }
    return subgraphs;
}

}  // namespace backplane::core
