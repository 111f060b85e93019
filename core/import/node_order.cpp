#include "import/node_order.hpp"

#include <queue>
#include <unordered_map>

#include "import/messages.hpp"

namespace backplane::core {
namespace {

/// The node that computes each tensor; none for inputs and initializers.
using Producers = std::unordered_map<std::string_view, std::optional<std::size_t>>;

Producers find_producers(const SourceModel& model) {
    Producers producers;
    const auto define = [&](const std::string& name, std::optional<std::size_t> node) {
        expect(producers.emplace(name, node).second, "tensor '", name, "' is defined twice");
    };
    for (const Declaration& input : model.inputs) define(input.name, std::nullopt);
    for (const auto& initializer : model.initializers) define(initializer.first, std::nullopt);
    for (std::size_t node = 0; node < model.nodes.size(); ++node) {
        for (const std::string& output : model.nodes[node].outputs) {
            if (!output.empty()) define(output, node);
        }
    }
    return producers;
}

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

std::vector<std::size_t> topological_order(const SourceModel& model) {
    constexpr std::string_view undefined = "is not an input, an initializer or the output of a node";
    const Producers producers = find_producers(model);
    for (const Declaration& output : model.outputs) {
        expect(producers.contains(output.name), "output '", output.name, "' ", undefined);
    }

    std::vector<std::vector<std::size_t>> readers(model.nodes.size());
    std::vector<std::size_t> waiting_for(model.nodes.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t node = 0; node < model.nodes.size(); ++node) {
        for (const std::string& input : model.nodes[node].inputs) {
            if (input.empty()) continue;
            const auto producer = producers.find(input);
            if (producer == producers.end()) {
                fail(ErrorCode::invalid_model, origin_of(model.nodes[node], node), " reads '", input,
                     "', which ", undefined);
            }
            if (!producer->second) continue;
            readers[*producer->second].push_back(node);
            ++waiting_for[node];
        }
        if (waiting_for[node] == 0) ready.push(node);
    }

    std::vector<std::size_t> order;
    while (!ready.empty()) {
        order.push_back(ready.top());
        ready.pop();
        for (const std::size_t reader : readers[order.back()]) {
            if (--waiting_for[reader] == 0) ready.push(reader);
        }
    }
    if (order.size() < model.nodes.size()) {
        const std::size_t node = node_on_cycle(readers, waiting_for);
        fail(ErrorCode::invalid_model, "the graph has a cycle: ", origin_of(model.nodes[node], node),
             " depends on its own output");
    }
    return order;
}

}  // namespace backplane::core
