#include "partition/islands.hpp"

namespace backplane::core {
namespace {

// Costs are in the time that one byte takes to cross to a device. The figures are orders of magnitude:
// they only have to tell a lone activation from a matrix product.
constexpr double typical_symbol = 64;
constexpr double cost_of_an_element = 1;
constexpr double cost_of_a_multiply_add = 0.25;

double typical_size(const Dim& dim) {
    return dim.is_constant() ? static_cast<double>(dim.offset()) : typical_symbol;
}

double typical_count(std::span<const Dim> shape) {
    double count = 1;
    for (const Dim& dim : shape) count *= typical_size(dim);
    return count;
}

double host_cost(const Graph& graph, const Node& node);

double custom_cost(const Node& node) {
    double cost = 0;
    for (const Graph& pieces : node.regions) {
        for (const Node& piece : pieces.nodes)
            cost += piece.op != Op::constant ? host_cost(pieces, piece) : 0;
    }
    return cost;
}

double host_cost(const Graph& graph, const Node& node) {
    if (node.op == Op::other) return custom_cost(node);
    const double results = typical_count(graph.shape(node.output()));
    if (node.op == Op::dot) {
        return results * typical_size(graph.shape(node.inputs[0]).back()) * cost_of_a_multiply_add;
    }
    if (node.op == Op::convolution) {
        return results * typical_count(std::span(graph.shape(node.inputs[1])).subspan(1)) *
               cost_of_a_multiply_add;
    }
    if (node.op == Op::reshape || node.op == Op::broadcast) return 0;
    return results * cost_of_an_element;
}

double copy_cost(const Graph& graph, const std::vector<ValueId>& values) {
    double bytes = 0;
    for (const ValueId value : values) {
        bytes += typical_count(graph.shape(value)) * static_cast<double>(size_of(graph.type(value).element));
    }
    return bytes;
}

/// Whether a host device that is worth going to comes after the group's own, and takes all of it.
bool host_can_take(const Assignment& assignment, const Group& group, const PartitionRequest& request) {
    for (std::size_t device = group.device + 1; device < request.devices.size(); ++device) {
        const Candidate& candidate = request.devices[device];
        const bool is_choosy =
            candidate.role == Candidate::Role::pinned || candidate.role == Candidate::Role::author;
        if (!candidate.on_host || candidate.is_interpreter || is_choosy) continue;
        const auto can_move = [&](std::size_t node) {
            return !assignment.verdict(node).pin && assignment.verdict(node).accepted_by[device];
        };
        if (std::ranges::all_of(group.nodes, can_move)) return true;
    }
    return false;
}

}  // namespace

std::vector<std::size_t> find_costly_islands(const Assignment& assignment, const std::vector<Group>& groups,
                                             const PartitionRequest& request) {
    if (groups.size() < 3) return {};
    const Graph& graph = assignment.graph;
    const std::vector<Subgraph> subgraphs = extract_subgraphs(assignment, groups);
    std::vector<bool> made_on_host(graph.values.size(), false);
    std::vector<bool> read_on_host(graph.values.size(), false);
    for (const Subgraph& subgraph : subgraphs) {
        if (!request.devices[subgraph.device].on_host) continue;
        for (const ValueId output : subgraph.outputs) made_on_host[output] = true;
        for (const ValueId input : subgraph.inputs) read_on_host[input] = true;
    }

    std::vector<std::size_t> islands;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const Subgraph& subgraph = subgraphs[index];
        std::vector<ValueId> uploads = subgraph.inputs;
        std::vector<ValueId> downloads = subgraph.outputs;
        std::erase_if(uploads, [&](ValueId value) { return !made_on_host[value]; });
        std::erase_if(downloads, [&](ValueId value) { return !read_on_host[value]; });
        if (request.devices[subgraph.device].on_host || uploads.empty() || downloads.empty()) continue;
        double saved = 0;
        for (const std::size_t node : groups[index].nodes) saved += host_cost(graph, graph.nodes[node]);
        const double copies = copy_cost(graph, uploads) + copy_cost(graph, downloads);
        if (copies > saved && host_can_take(assignment, groups[index], request)) islands.push_back(index);
    }
    return islands;
}

}  // namespace backplane::core
