#include "import/node_order.hpp"

#include <queue>
#include <unordered_map>

#include "import/messages.hpp"

namespace backplane::core {
namespace {

/// A node that still waits reads another that does, so following such reads ends up going round.
std::size_t node_on_cycle(const std::vector<std::vector<std::size_t>>& readers,
                          const std::vector<std::size_t>& waiting_for) {
    std::vector<std::size_t> blocker(readers.size());
    std::size_t node = 0;
    for (std::size_t producer = 0; producer < readers.size(); ++producer) {
        if (waiting_for[producer] == 0) continue;
        node = producer;
        for (const std::size_t reader : readers[producer]) blocker[reader] = producer;
    }
    for (std::size_t step = 0; step < readers.size(); ++step) node = blocker[node];
    return node;
}

}  // namespace

std::vector<SourceNode> in_topological_order(std::vector<SourceNode> nodes) {
    std::unordered_map<std::string_view, std::size_t> producers;
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (const std::string& output : nodes[node].outputs) producers.emplace(output, node);
    }
    producers.erase("");

    std::vector<std::vector<std::size_t>> readers(nodes.size());
    std::vector<std::size_t> waiting_for(nodes.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t node = 0; node < nodes.size(); ++node) {
        for (const auto* names : {&nodes[node].inputs, &nodes[node].captures}) {
            for (const std::string& name : *names) {
                const auto producer = producers.find(name);
                if (producer == producers.end()) continue;
                readers[producer->second].push_back(node);
                ++waiting_for[node];
            }
        }
        if (waiting_for[node] == 0) ready.push(node);
    }

    std::vector<SourceNode> ordered;
    ordered.reserve(nodes.size());
    while (!ready.empty()) {
        const std::size_t node = ready.top();
        ready.pop();
        ordered.push_back(std::move(nodes[node]));
        for (const std::size_t reader : readers[node]) {
            if (--waiting_for[reader] == 0) ready.push(reader);
        }
    }
    if (ordered.size() < nodes.size()) {
        fail(ErrorCode::invalid_model,
             "the graph has a cycle: ", origin_of(nodes[node_on_cycle(readers, waiting_for)]),
             " depends on its own output");
    }
    return ordered;
}

}  // namespace backplane::core
