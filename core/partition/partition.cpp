#include "partition/partition.hpp"

#include "partition/islands.hpp"
#include "partition/overflow.hpp"
#include "support/blame.hpp"

namespace backplane::core {
namespace {

void refuse(const Assignment& assignment, const Group& group, const std::string& reason, Refusals& refusals) {
    for (const std::size_t node : group.nodes)
        refusals.try_emplace({assignment.roots[node], group.device}, reason);
}

/// A pinned node stays, since it may not have been the cause.
Refusals refusals_after_failures(const Graph& graph, const PartitionRequest& request) {
    const auto is_pinned = [&](const Origin& origin) { return request.pins.contains(origin.name); };
    Refusals refusals;
    for (std::size_t device = 0; device < request.devices.size(); ++device) {
        const Candidate& candidate = request.devices[device];
        for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
            if (std::ranges::any_of(graph.nodes[node].origins, is_pinned)) continue;
            if (!candidate.failure.empty()) refusals.try_emplace({node, device}, candidate.failure);
            for (const Origin& origin : graph.nodes[node].origins) {
                const auto failed = candidate.failed_nodes.find(origin);
                if (failed != candidate.failed_nodes.end())
                    refusals.try_emplace({node, device}, failed->second);
            }
        }
    }
    return refusals;
}

/// One in which every island has arrived where it was sent.
Assignment assign_with_moves(const Graph& graph, const PartitionRequest& request, const Refusals& refusals,
                             IslandMoves& islands) {
    for (;;) {
        try {
            Assignment assignment = assign_devices(graph, request, islands.added_to(refusals));
            if (!islands.take_back_strays(assignment)) return assignment;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported || !islands.take_back_all()) throw;
        }
    }
}

/// Splits `groups` until their devices take or refuse each, and returns their subgraphs.
std::vector<Subgraph> agree_on_groups(const Assignment& assignment, const PartitionRequest& request,
                                      std::vector<Group>& groups, Refusals& refusals) {
    const auto is_computed = [](const Node& node) { return node.op != Op::constant; };
    for (;;) {
        std::vector<Subgraph> subgraphs = extract_subgraphs(assignment, groups);
        std::vector<Group> smaller;
        for (std::size_t index = 0; index < groups.size(); ++index) {
            const Group& group = groups[index];
            const Graph& graph = subgraphs[index].graph;
            const Candidate& device = request.devices[group.device];
            const GroupSupport answer = blaming(
                "asking", device.id, [&] { return device.provider->supports_group(graph, device.options); });
            std::size_t most = group.nodes.size();
            if (std::cmp_less(answer.most_nodes, std::ranges::count_if(graph.nodes, is_computed))) {
                most = std::min(answer.most_nodes, most - 1);
            }
            if (most == 0) {
                refuse(assignment, group,
                       answer.reason.empty() ? "it refuses the node's group" : answer.reason, refusals);
                most = group.nodes.size();
            }
            for (std::size_t position = 0; position < group.nodes.size(); ++position) {
                if (position % most == 0) smaller.push_back({group.device, {}});
                smaller.back().nodes.push_back(group.nodes[position]);
            }
        }
        if (smaller.size() == groups.size()) return subgraphs;
        groups = std::move(smaller);
    }
}

Seat seat_of(const Verdict& verdict, std::size_t device, const PartitionRequest& request) {
    if (verdict.pin) return {device, "pinned to this device"};
    if (verdict.device != device) return {device, "made where it is read"};
    if (request.devices[device].role == Candidate::Role::wanted) {
        return {device, verdict.objections.empty() ? "supported by the first choice" : verdict.objections};
    }
    if (request.devices[device].role == Candidate::Role::driver)
        return {device, std::string(driven_by_the_host)};
    if (verdict.is_shape_arithmetic) return {device, "shape arithmetic, done on the host"};
    return {device, verdict.objections.empty() ? "no other device is available" : verdict.objections, true};
}

std::map<Origin, Seat> seats_of(const Assignment& assignment, const std::vector<Subgraph>& subgraphs,
                                const PartitionRequest& request) {
    // Shape arithmetic and nodes that followed their readers say least about where a user's node runs.
    using Rank = std::tuple<bool, bool, std::size_t>;
    std::map<Origin, Rank> ranks;
    std::map<Origin, Seat> seats;
    for (const Subgraph& subgraph : subgraphs) {
        for (const std::size_t index : subgraph.nodes) {
            const Node& node = assignment.graph.nodes[index];
            if (node.op == Op::constant) continue;
            const Verdict& verdict = assignment.verdict(index);
            const Seat seat = seat_of(verdict, subgraph.device, request);
            if (seat.is_fallback && request.no_fallback) {
                fail(ErrorCode::unsupported, describe(node), " needs another device (", seat.reason,
                     "). Allow fallback, or name a device that takes it");
            }
            const Rank rank{seat.is_fallback, verdict.device == seat.device && !verdict.is_shape_arithmetic,
                            seat.device};
            for (const Origin& origin : node.origins) {
                if (seats.contains(origin) && rank <= ranks[origin]) continue;
                ranks[origin] = rank;
                seats.insert_or_assign(origin, seat);
            }
        }
    }
    return seats;
}

}  // namespace

Partition partition(const Graph& graph, const PartitionRequest& request) {
    IslandMoves islands(request);
    std::map<std::size_t, std::string> overflows;
    // A refusal changes the neighbours' groups too, so start again until there is no new one.
    for (Refusals refusals = refusals_after_failures(graph, request);;) {
        const std::size_t known_refusals = refusals.size();
        Assignment assignment = assign_with_moves(graph, request, refusals, islands);
        if (const std::optional<Group> excess = find_overflow(assignment, request)) {
            const Room& room = request.rooms.at(request.devices[excess->device].memory);
            refuse(assignment, *excess, room.reason, refusals);
            overflows.try_emplace(excess->device, room.reason);
            continue;
        }
        std::vector<Group> groups = group_nodes(assignment);
        if (islands.find_more(assignment, groups)) continue;
        std::vector<Subgraph> subgraphs = agree_on_groups(assignment, request, groups, refusals);
        if (refusals.size() != known_refusals) continue;
        std::map<Origin, Seat> seats = seats_of(assignment, subgraphs, request);
        return {std::move(assignment.graph), std::move(subgraphs), std::move(seats), std::move(overflows)};
    }
}

}  // namespace backplane::core
