#include "compiler/support.hpp"

#include <cstring>
#include <numeric>

#include "compiler/fusion.hpp"
#include "compiler/translation.hpp"

namespace npu {

using namespace backplane;

namespace {

/// By value. Null for an input of the graph.
using Producers = std::span<const Node* const>;

bool is_byte(DataType type) {
    return type == DataType::i8 || type == DataType::u8;
}

bool is_product(const Node& node) {
    return node.op == Op::dot || node.op == Op::convolution;
}

bool has_f32(const Graph& graph, const Node& node) {
    const auto is_f32 = [&](ValueId value) { return graph.type(value).element == DataType::f32; };
    return is_f32(node.output()) || std::ranges::any_of(node.inputs, is_f32);
}

bool is_cast_from(const Graph& graph, const Node* node, bool (*is_source)(DataType)) {
    return node != nullptr && node->op == Op::cast && is_source(graph.type(node->inputs[0]).element);
}

bool has_nine_bits_at_most(const WeightStorage& constant) {
    const std::span<const std::byte> bytes = constant.bytes();
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::int32_t)) {
        std::int32_t number = 0;
        std::memcpy(&number, &bytes[at], sizeof(number));
        if (number < -UINT8_MAX || number > UINT8_MAX) return false;
    }
    return true;
}

/// Quantised operators arrive as i32 arithmetic on `cast(bytes) - zero_point`, which the host has already
/// worked out for small weights. Says whether an i32 node gives such a tensor, or a part of one.
bool gives_widened_bytes(const Graph& graph, Producers producers, const Node* node,
                         bool may_subtract = true) {
    while (node != nullptr && is_view(*node) && node->op != Op::cast) node = producers[node->inputs[0]];
    if (node == nullptr) return false;
    if (node->op == Op::constant) return has_nine_bits_at_most(*node->weight);
    if (node->op == Op::cast) return is_cast_from(graph, node, is_byte);
    const auto is_widened = [&](ValueId value) {
        return gives_widened_bytes(graph, producers, producers[value], false);
    };
    return node->op == Op::sub && may_subtract && std::ranges::all_of(node->inputs, is_widened);
}

Support support_for_i32(const Graph& graph, Producers producers, const Node& node) {
    const auto is_widened = [&](ValueId value) {
        return gives_widened_bytes(graph, producers, producers[value]);
    };
    if (is_product(node) ? is_widened(node.inputs[0]) && is_widened(node.inputs[1])
                         : gives_widened_bytes(graph, producers, &node)) {
        return Support::native();
    }
    return Support::no("the NPU has i32 only for products of 8-bit tensors");
}

Support support_for_floats(const Graph& graph, Producers producers, const Node& node, Precision precision) {
    if (!has_f32(graph, node)) return Support::native();
    const auto is_converted_sum = [&](ValueId value) {
        return is_cast_from(graph, producers[value], [](DataType type) { return type == DataType::i32; });
    };
    if (std::ranges::any_of(node.inputs, is_converted_sum)) {
        return Support::no("it reads 32-bit integers, which need not fit in the NPU's fp16");
    }
    if (precision == Precision::fp16) return Support::native();
    return Support::no("the NPU has no f32. Allow it to round with precision=fp16 (--precision fp16)");
}

Support support_for_node(const Graph& graph, Producers producers, const Node& node, Precision precision) {
    if (!is_view(node) && translation_of(node) == nullptr) {
        if (node.op == Op::other || is_composite(node.op)) return Support::decompose();
        return Support::no(concatenate("the NPU has no instruction for ", name_of(node)));
    }
    if (node.op == Op::reduce && combiner_of(node.attributes) != Combiner::add &&
        combiner_of(node.attributes) != Combiner::max) {
        return Support::no("the NPU reduces only by add and max");
    }
    const auto is_float = [](DataType type) { return stored_type(type) == DataType::f16; };
    const DataType from = graph.type(node.inputs[0]).element;
    const DataType to = graph.type(node.output()).element;
    if (node.op == Op::cast && (is_byte(to) || !(is_byte(from) || (is_float(from) && is_float(to))))) {
        return Support::no(concatenate("the NPU cannot cast ", from, " to ", to));
    }
    if (is_byte(to)) return Support::native();
    if (is_float(to)) return support_for_floats(graph, producers, node, precision);
    if (to == DataType::i32) return support_for_i32(graph, producers, node);
    return Support::no(concatenate("the NPU has no ", to, ", only fp16 and int8"));
}

/// The operations that one of the user's nodes is lowered to may rely on each other to the last bit: ArgMax
/// looks for the element that equals the maximum. So where a part is declined, this declines those that would
/// round.
void decline_rounded_parts(const Graph& graph, std::span<Support> answers) {
    std::map<Origin, Support> declined;
    for (std::size_t index = 0; index < answers.size(); ++index) {
        if (answers[index].kind != Support::Kind::no) continue;
        for (const Origin& origin : graph.nodes[index].origins) declined.emplace(origin, answers[index]);
    }
    for (std::size_t index = 0; index < answers.size(); ++index) {
        const Node& node = graph.nodes[index];
        // Nothing can rely on the last bits of a product, which may be summed in any order.
        if (node.op == Op::constant || is_product(node)) continue;
        if (answers[index].kind != Support::Kind::native || !has_f32(graph, node)) continue;
        for (const Origin& origin : node.origins) {
            if (declined.contains(origin)) answers[index] = declined.at(origin);
        }
    }
}

}  // namespace

Support support_for(const Graph& graph, const Node& node, Precision precision) {
    return support_for_node(graph, producers_of(graph), node, precision);
}

std::vector<Support> support_for_each(const Graph& graph, Precision precision) {
    const std::vector<const Node*> producers = producers_of(graph);
    std::vector<Support> answers;
    answers.reserve(graph.nodes.size());
    for (const Node& node : graph.nodes)
        answers.push_back(node.op == Op::constant ? Support::native()
                                                  : support_for_node(graph, producers, node, precision));
    decline_rounded_parts(graph, answers);
    return answers;
}

GroupSupport support_for_group(const Graph& subgraph, std::size_t most_nodes) {
    std::vector<const Node*> nodes;
    for (const Node& node : subgraph.nodes) {
        if (node.op != Op::constant) nodes.push_back(&node);
    }
    if (nodes.size() <= most_nodes) return {};

    // A split costs a store of each value that crosses it and that would otherwise not be stored.
    std::set<ValueId> stored;
    for (const Selection& selection : select_instructions(subgraph, true))
        stored.insert(selection.match.result);
    std::map<ValueId, std::size_t> last_read;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        for (const ValueId input : nodes[index]->inputs) last_read[input] = index;
    }
    std::vector<std::int64_t> changes(nodes.size() + 1);
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        const ValueId value = nodes[index]->output();
        if (stored.contains(value) || last_read[value] <= index) continue;
        ++changes[index + 1];
        --changes[last_read[value] + 1];
    }
    std::vector<std::int64_t> cost_before(nodes.size());
    std::partial_sum(changes.begin(), changes.end() - 1, cost_before.begin());
    // The host splits at every multiple of the answer, and asks about each part. From the middle on, that is
    // only the one place that is chosen here.
    const auto cheapest =
        std::min_element(cost_before.begin() + ((std::ssize(nodes) + 1) / 2), cost_before.end());
    return {static_cast<std::size_t>(cheapest - cost_before.begin()),
            concatenate("the NPU's compiler takes ", most_nodes, " nodes at most")};
}

}  // namespace npu
