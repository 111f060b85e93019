#include "runtime/node_groups.hpp"

#include <unordered_map>

namespace backplane::core {
namespace {

constexpr std::size_t no_group = SIZE_MAX;

using Makers = std::unordered_map<std::string_view, std::size_t>;

/// A node joins the earliest group that all of its operands can be ready for.
std::vector<std::size_t> earliest_groups(const std::vector<NodeSupport>& nodes,
                                         const std::vector<Wiring>& wiring, const Makers& makers) {
    std::vector<std::size_t> earliest(nodes.size(), 0);
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (const std::string& name : wiring[node].reads) {
            const auto maker = makers.find(name);
            if (maker == makers.end() || maker->second == node) continue;
            if (maker->second > node) {
                fail(ErrorCode::invalid_model, "node '", nodes[node].name, "' reads '", name,
                     "', but comes before the node that gives it");
            }
            const bool leaves = nodes[maker->second].supported && !nodes[node].supported;
            earliest[node] = std::max(earliest[node], earliest[maker->second] + (leaves ? 1 : 0));
        }
    }
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        if (!nodes[node].supported) earliest[node] = no_group;
    }
    return earliest;
}

}  // namespace

std::vector<NodeGroup> group_supported(const std::vector<NodeSupport>& nodes,
                                       const std::vector<Wiring>& wiring, const SourceGraph& graph) {
    Makers makers;
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (const std::string& name : wiring[node].gives) makers.emplace(name, node);
    }
    const std::vector<std::size_t> group_of = earliest_groups(nodes, wiring, makers);

    std::map<std::size_t, NodeGroup> groups;
    std::set<std::pair<std::size_t, std::string_view>> listed;
    const auto read = [&](std::size_t reader, const std::string& name) {
        const auto maker = makers.find(name);
        const std::size_t source = maker != makers.end() ? group_of[maker->second] : no_group;
        if (source == reader || graph.initializers.contains(name)) return;
        if (source != no_group && listed.emplace(source, name).second) groups[source].outputs.push_back(name);
        if (reader != no_group && listed.emplace(reader, name).second) groups[reader].inputs.push_back(name);
    };
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        if (nodes[node].supported) groups[group_of[node]].nodes.push_back(node);
        for (const std::string& name : wiring[node].reads) read(group_of[node], name);
    }
    for (const Declaration& output : graph.outputs) read(no_group, output.name);

    std::vector<NodeGroup> ordered;
    ordered.reserve(groups.size());
    for (auto& group : groups) ordered.push_back(std::move(group.second));
    return ordered;
}

}  // namespace backplane::core
