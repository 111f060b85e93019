#include "codegen/users_names.hpp"

namespace backplane::codegen {

RenamedSymbols rename_symbols(Graph& graph) {
    RenamedSymbols renamed;
    Substitution renaming;
    for (const std::string& symbol : symbols_of(graph)) {
        // The same length for all keeps their order, and with it the graph's preferred spellings.
        const std::string name = concatenate("size", 1'000'000 + renamed.names.size());
        renamed.names.push_back(name);
        renamed.back.emplace(name, Dim::symbol(symbol));
        renaming.emplace(symbol, Dim::symbol(name));
    }
    for_each_dim(graph, [&](Dim& dim) { dim = substitute(dim, renaming); });
    return renamed;
}

std::vector<Origin> origins_of(const AccessMap& map, std::span<const Group* const> groups) {
    std::vector<Origin> origins;
    std::set<Origin> seen;
    std::vector<const Node*> nodes;
    for (const Group* group : groups) nodes.insert(nodes.end(), group->nodes.begin(), group->nodes.end());
    for (const Node* node : nodes) {
        if (map.shows_constant(node->output()) && node->output() != groups.back()->root) continue;
        for (const Origin& origin : node->origins) {
            if (seen.insert(origin).second) origins.push_back(origin);
        }
    }
    return origins;
}

}  // namespace backplane::codegen
