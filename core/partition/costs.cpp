#include "partition/costs.hpp"

namespace backplane::core {
namespace {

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

double cost_of_regions(const Node& node) {
    double cost = 0;
    for (const Graph& region : node.regions) {
        for (const Node& inner : region.nodes) cost += host_cost(region, inner);
    }
    return cost;
}

}  // namespace

double host_cost(const Graph& graph, const Node& node) {
    if (node.op == Op::other || !node.regions.empty()) return cost_of_regions(node);
    if (node.op == Op::constant || node.op == Op::reshape || node.op == Op::broadcast) return 0;
    const double results = typical_count(graph.shape(node.output()));
    if (node.op == Op::dot) {
        return results * typical_size(graph.shape(node.inputs[0]).back()) * cost_of_a_multiply_add;
    }
    if (node.op == Op::convolution) {
        return results * typical_count(std::span(graph.shape(node.inputs[1])).subspan(1)) *
               cost_of_a_multiply_add;
    }
    return results * cost_of_an_element;
}

double copy_cost(const TensorType& type) {
    return typical_count(type.shape) * static_cast<double>(size_of(type.element));
}

std::uint64_t weight_bytes(const Node& node) {
    std::uint64_t bytes = node.weight ? node.weight->bytes().size() : 0;
    for (const Graph& region : node.regions) bytes += weight_bytes(region);
    return bytes;
}

std::uint64_t weight_bytes(const Graph& graph) {
    std::uint64_t bytes = 0;
    for (const Node& node : graph.nodes) bytes += weight_bytes(node);
    return bytes;
}

}  // namespace backplane::core
