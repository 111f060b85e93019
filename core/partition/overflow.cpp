#include "partition/overflow.hpp"

#include "partition/costs.hpp"

namespace backplane::core {
namespace {

/// A node with the work on constants that it is the first to read. Parting them would copy a weight each run.
struct Bundle {
    std::vector<std::size_t> nodes;  ///< That node first.
    std::uint64_t weight_bytes = 0;
    bool is_pinned = false;
};

/// In the graph's order, but with the pinned ones first.
std::vector<Bundle> bundles_on(const Assignment& assignment, std::size_t device) {
    const Graph& graph = assignment.graph;
    const std::vector<const Node*> producers = producers_of(graph);
    const std::vector<bool> can_wait = nodes_that_can_wait(graph);
    const auto is_here = [&](std::size_t node) {
        return graph.nodes[node].op != Op::constant && assignment.devices[node] == device;
    };
    std::vector<bool> is_read_here(graph.values.size(), false);
    std::vector<std::size_t> heads;
    for (std::size_t node = graph.nodes.size(); node-- > 0;) {
        if (!is_here(node)) continue;
        if (!can_wait[node] || assignment.verdict(node).pin || !is_read_here[graph.nodes[node].output()])
            heads.push_back(node);
        for (const ValueId input : graph.nodes[node].inputs) is_read_here[input] = true;
    }
    std::ranges::sort(heads, {},
                      [&](std::size_t node) { return std::pair(!assignment.verdict(node).pin, node); });

    std::vector<bool> is_taken(graph.nodes.size(), false);
    for (const std::size_t head : heads) is_taken[head] = true;
    std::vector<Bundle> bundles;
    for (const std::size_t head : heads) {
        Bundle& bundle = bundles.emplace_back(Bundle{{head}, 0, assignment.verdict(head).pin.has_value()});
        for (std::size_t position = 0; position < bundle.nodes.size(); ++position) {
            const Node& node = graph.nodes[bundle.nodes[position]];
            bundle.weight_bytes += weight_bytes(node);
            for (const ValueId input : node.inputs) {
                if (producers[input] == nullptr) continue;
                const auto producer = static_cast<std::size_t>(producers[input] - graph.nodes.data());
                if (is_taken[producer]) continue;
                is_taken[producer] = true;
                if (producers[input]->op == Op::constant)
                    bundle.weight_bytes += weight_bytes(*producers[input]);
                if (is_here(producer)) bundle.nodes.push_back(producer);
            }
        }
    }
    return bundles;
}

/// The tensors that enter or leave a growing set of nodes.
class Boundary {
public:
    explicit Boundary(const Graph& graph) : graph_(graph), uses_(graph.values.size()) {
        for (const ValueId output : graph.outputs) ++uses_[output].readers_outside;
        for (const Node& node : graph.nodes) {
            for (const ValueId input : node.inputs) ++uses_[input].readers_outside;
            if (node.op == Op::constant) uses_[node.output()].is_constant = true;
        }
    }

    void add(const Node& node) {
        for (const ValueId input : node.inputs) {
            count(input, -1);
            --uses_[input].readers_outside;
            uses_[input].is_read_inside = true;
            count(input, 1);
        }
        for (const ValueId output : node.outputs) {
            count(output, -1);
            uses_[output].is_made_inside = true;
            count(output, 1);
        }
    }

    [[nodiscard]] double cost() const { return cost_; }
    /// With 1 for each size that is not known yet.
    [[nodiscard]] double least_bytes() const { return least_bytes_; }

private:
    struct Use {
        std::size_t readers_outside = 0;
        bool is_read_inside = false;
        bool is_made_inside = false;
        bool is_constant = false;
    };

    void count(ValueId value, double sign) {
        const Use& use = uses_[value];
        if (use.is_constant || !(use.is_made_inside ? use.readers_outside > 0 : use.is_read_inside)) return;
        auto bytes = static_cast<double>(size_of(graph_.type(value).element));
        for (const Dim& dim : graph_.shape(value))
            bytes *= dim.is_constant() ? static_cast<double>(dim.offset()) : 1;
        least_bytes_ += sign * bytes;
        cost_ += sign * copy_cost(graph_.type(value));
    }

    const Graph& graph_;
    std::vector<Use> uses_;  ///< By value.
    double cost_ = 0;
    double least_bytes_ = 0;
};

/// How many of the bundles stay. There must be room for the tensors at the cut too.
std::size_t best_cut(const Assignment& assignment, const std::vector<Bundle>& bundles, std::uint64_t room) {
    const auto root_of = [&](std::size_t bundle) { return assignment.roots[bundles[bundle].nodes.front()]; };
    Boundary boundary(assignment.graph);
    double weights = 0;
    double work = 0;
    std::size_t best = 0;
    double best_gain = 0;
    for (std::size_t count = 1; count < bundles.size(); ++count) {
        weights += static_cast<double>(bundles[count - 1].weight_bytes);
        for (const std::size_t node : bundles[count - 1].nodes) {
            boundary.add(assignment.graph.nodes[node]);
            work += host_cost(assignment.graph, assignment.graph.nodes[node]);
        }
        if (bundles[count].is_pinned || root_of(count - 1) == root_of(count)) continue;
        const double gain = work - boundary.cost();
        if (weights + boundary.least_bytes() <= static_cast<double>(room) &&
            (best == 0 || gain > best_gain)) {
            best = count;
            best_gain = gain;
        }
    }
    return best;
}

std::vector<std::size_t> nodes_to_shed(const Assignment& assignment, const std::vector<Bundle>& bundles,
                                       std::uint64_t room) {
    std::vector<std::size_t> nodes;
    const auto shed = [&](const Bundle& bundle) {
        if (!bundle.is_pinned) nodes.insert(nodes.end(), bundle.nodes.begin(), bundle.nodes.end());
    };
    for (const Bundle& bundle : bundles) {
        if (bundle.weight_bytes >= room) shed(bundle);
    }
    if (nodes.empty())
        std::ranges::for_each(std::span(bundles).subspan(best_cut(assignment, bundles, room)), shed);
    return nodes;
}

}  // namespace

std::optional<Group> find_overflow(const Assignment& assignment, const PartitionRequest& request) {
    std::map<std::string, Room> rooms = request.rooms;
    for (std::size_t device = 0; device < request.devices.size(); ++device) {
        const auto limited = rooms.find(request.devices[device].memory);
        if (limited == rooms.end()) continue;
        std::uint64_t& room = limited->second.bytes;
        const std::vector<Bundle> bundles = bundles_on(assignment, device);
        std::uint64_t weights = 0;
        for (const Bundle& bundle : bundles) weights += bundle.weight_bytes;
        if (weights >= room) {
            Group leaving{device, nodes_to_shed(assignment, bundles, room)};
            // One that is another device's, and only came along with its reader, cannot be refused.
            std::erase_if(leaving.nodes,
                          [&](std::size_t node) { return assignment.verdict(node).device != device; });
            if (!leaving.nodes.empty()) return leaving;
        }
        room -= std::min(room, weights);
    }
    return std::nullopt;
}

}  // namespace backplane::core
