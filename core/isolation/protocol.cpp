#include "isolation/protocol.hpp"

#include <backplane/graph/flat_reader.hpp>
#include <backplane/graph/flat_writer.hpp>

namespace backplane::core::isolation {

WholeGraph to_message(const Graph& graph) {
    const FlatGraph flat(graph);
    WholeGraph message{{flat.bytes().begin(), flat.bytes().end()}, {}};
    for (const Weight& weight : flat.weights())
        message.weights.emplace_back(weight->bytes().begin(), weight->bytes().end());
    return message;
}

Graph from_message(WholeGraph message) {
    std::vector<Weight> weights;
    weights.reserve(message.weights.size());
    for (Bytes& bytes : message.weights) weights.push_back(make_weight(std::move(bytes)));
    return read_flat_graph(message.flat, weights);
}

}  // namespace backplane::core::isolation
