#include "partition/islands.hpp"

#include "partition/costs.hpp"

namespace backplane::core {
namespace {

constexpr std::size_t host = SIZE_MAX;

/// What is copied between the subgraphs, as they move from one memory to another.
class Crossings {
public:
    Crossings(const Graph& graph, const std::vector<Subgraph>& subgraphs, const PartitionRequest& request)
        : graph_(graph), subgraphs_(subgraphs), request_(request), uses_(graph.values.size()) {
        places_.reserve(subgraphs.size());
        for (std::size_t index = 0; index < subgraphs.size(); ++index) {
            places_.push_back(place_of(subgraphs[index].device));
            for (const ValueId output : subgraphs[index].outputs) uses_[output].maker = index;
            for (const ValueId input : subgraphs[index].inputs) uses_[input].readers.push_back(index);
        }
        for (const ValueId output : graph.outputs) uses_[output].is_output = true;
    }

    void move(std::size_t index, std::size_t device) { places_[index] = place_of(device); }

    [[nodiscard]] bool is_island(std::size_t index) const {
        const auto is_elsewhere = [&](std::size_t other) { return places_[other] != places_[index]; };
        const auto comes_in = [&](ValueId value) {
            return uses_[value].maker && is_elsewhere(*uses_[value].maker);
        };
        const auto goes_out = [&](ValueId value) {
            return std::ranges::any_of(uses_[value].readers, is_elsewhere);
        };
        return std::ranges::any_of(subgraphs_[index].inputs, comes_in) &&
               std::ranges::any_of(subgraphs_[index].outputs, goes_out);
    }

    /// Of all copies of what the subgraph reads and makes.
    [[nodiscard]] double cost_around(std::size_t index) const {
        double cost = 0;
        for (const auto* values : {&subgraphs_[index].inputs, &subgraphs_[index].outputs}) {
            for (const ValueId value : *values)
                cost += static_cast<double>(hops_of(uses_[value])) * copy_cost(graph_.type(value));
        }
        return cost;
    }

private:
    struct Use {
        std::optional<std::size_t> maker;
        std::vector<std::size_t> readers;
        bool is_output = false;
    };

    [[nodiscard]] std::size_t place_of(std::size_t device) const {
        return request_.devices[device].on_host ? host : device;
    }

    /// A value leaves its device once, for the host, and goes from there to each other device that reads it.
    [[nodiscard]] std::size_t hops_of(const Use& use) const {
        const std::size_t home = use.maker ? places_[*use.maker] : host;
        std::set<std::size_t> reached{home};
        for (const std::size_t reader : use.readers) reached.insert(places_[reader]);
        if (use.is_output || reached.size() > 1) reached.insert(host);
        return reached.size() - 1;
    }

    const Graph& graph_;
    const std::vector<Subgraph>& subgraphs_;
    const PartitionRequest& request_;
    std::vector<Use> uses_;            ///< By value.
    std::vector<std::size_t> places_;  ///< By subgraph.
};

bool takes_any_work(const Candidate& device, const PartitionRequest& request) {
    if (device.is_interpreter) return false;
    return device.role == Candidate::Role::wanted ||
           (device.role == Candidate::Role::fallback && !request.no_fallback);
}

}  // namespace

bool IslandMoves::can_move(const Assignment& assignment, const Group& group, const Graph& subgraph,
                           std::size_t device) const {
    const Candidate& candidate = request_.devices[device];
    if (!takes_any_work(candidate, request_)) return false;
    // More weights could push other nodes out.
    if (request_.rooms.contains(candidate.memory) && weight_bytes(subgraph) > 0) return false;
    return std::ranges::all_of(group.nodes, [&](std::size_t node) {
        const Verdict& verdict = assignment.verdict(node);
        return !verdict.pin && verdict.accepted_by[device] && !staying_.contains(assignment.roots[node]);
    });
}

bool IslandMoves::find_more(const Assignment& assignment, const std::vector<Group>& groups) {
    if (groups.size() < 3) return false;
    const std::vector<Subgraph> subgraphs = extract_subgraphs(assignment, groups);
    Crossings crossings(assignment.graph, subgraphs, request_);
    bool has_found = false;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const Group& group = groups[index];
        if (request_.devices[group.device].role == Candidate::Role::driver || !crossings.is_island(index))
            continue;
        double least = crossings.cost_around(index);
        for (const std::size_t node : group.nodes)
            least -= host_cost(assignment.graph, assignment.graph.nodes[node]);
        std::size_t best = group.device;
        for (std::size_t device = group.device + 1; device < request_.devices.size(); ++device) {
            if (!can_move(assignment, group, subgraphs[index].graph, device)) continue;
            crossings.move(index, device);
            if (const double cost = crossings.cost_around(index); cost < least) {
                least = cost;
                best = device;
            }
        }
        crossings.move(index, best);
        if (best == group.device) continue;
        ++islands_;
        for (const std::size_t node : group.nodes) {
            // A broadcast that only followed its reader here will follow it again.
            if (assignment.verdict(node).device != group.device) continue;
            Move& move = moves_.try_emplace(assignment.roots[node], Move{group.device, 0, 0}).first->second;
            move = {move.from, best, islands_};
            has_found = true;
        }
    }
    return has_found;
}

Refusals IslandMoves::added_to(Refusals refusals) const {
    for (const auto& [root, move] : moves_) {
        for (std::size_t device = move.from; device < move.to; ++device)
            refusals.try_emplace({root, device}, "copying to it and back would cost more than it saves");
    }
    return refusals;
}

bool IslandMoves::take_back_strays(const Assignment& assignment) {
    std::set<std::size_t> strayed;
    for (const auto& [root, move] : moves_) {
        const Verdict& verdict = assignment.verdicts[root];
        if (verdict.device != move.to && !verdict.is_shape_arithmetic) strayed.insert(move.island);
    }
    return take_back([&](const Move& move) { return strayed.contains(move.island); });
}

bool IslandMoves::take_back_all() {
    return take_back([](const Move&) { return true; });
}

bool IslandMoves::take_back(const std::function<bool(const Move&)>& is_wrong) {
    const std::size_t known = staying_.size();
    for (const auto& [root, move] : moves_) {
        if (is_wrong(move)) staying_.insert(root);
    }
    std::erase_if(moves_, [&](const auto& move) { return staying_.contains(move.first); });
    return staying_.size() != known;
}

}  // namespace backplane::core
