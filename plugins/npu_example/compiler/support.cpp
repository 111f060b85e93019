#include "compiler/support.hpp"

#include <cstring>
#include <ranges>

#include "compiler/fusion.hpp"
#include "compiler/translation.hpp"

namespace npu {

using namespace backplane;

namespace {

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

/// Null for an input of the graph. It looks back from the reader, since most operands are made just before.
const Node* producer_of(const Graph& graph, const Node& reader, ValueId value) {
    for (const Node& node : std::views::reverse(std::span(graph.nodes.data(), &reader))) {
        if (std::ranges::count(node.outputs, value) != 0) return &node;
    }
    return nullptr;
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
bool gives_widened_bytes(const Graph& graph, const Node* node, bool may_subtract = true) {
    if (node == nullptr) return false;
    const auto operand_does = [&](std::size_t index, bool may) {
        return gives_widened_bytes(graph, producer_of(graph, *node, node->inputs[index]), may);
    };
    if (node->op == Op::constant) return has_nine_bits_at_most(*node->weight);
    if (node->op == Op::cast) return is_cast_from(graph, node, is_byte);
    if (node->op == Op::sub) return may_subtract && operand_does(0, false) && operand_does(1, false);
    return is_view(*node) && operand_does(0, may_subtract);
}

Support support_for_i32(const Graph& graph, const Node& node) {
    const auto is_widened = [&](ValueId value) {
        return gives_widened_bytes(graph, producer_of(graph, node, value));
    };
    if (is_product(node) ? is_widened(node.inputs[0]) && is_widened(node.inputs[1])
                         : gives_widened_bytes(graph, &node)) {
        return Support::native();
    }
    return Support::no("the NPU has i32 only for products of 8-bit tensors");
}

Support support_for_floats(const Graph& graph, const Node& node, Precision precision) {
    if (!has_f32(graph, node)) return Support::native();
    const auto is_converted_sum = [&](ValueId value) {
        return is_cast_from(graph, producer_of(graph, node, value),
                            [](DataType type) { return type == DataType::i32; });
    };
    if (std::ranges::any_of(node.inputs, is_converted_sum)) {
        return Support::no("it reads 32-bit integers, which need not fit in the NPU's fp16");
    }
    if (precision == Precision::fp16) return Support::native();
    return Support::no("the NPU has no f32. Allow it to round with precision=fp16 (--precision fp16)");
}

}  // namespace

Support support_for(const Graph& graph, const Node& node, Precision precision) {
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
    if (is_float(to)) return support_for_floats(graph, node, precision);
    if (to == DataType::i32) return support_for_i32(graph, node);
    return Support::no(concatenate("the NPU has no ", to, ", only fp16 and int8"));
}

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
    std::vector<std::size_t> cost_before(nodes.size());
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        const ValueId value = nodes[index]->output();
        if (stored.contains(value)) continue;
        for (std::size_t later = index + 1; later <= last_read[value]; ++later) ++cost_before[later];
    }
    // The host splits at every multiple of the answer, and asks about each part. From the middle on, that is
    // only the one place that is chosen here.
    const auto cheapest =
        std::min_element(cost_before.begin() + ((std::ssize(nodes) + 1) / 2), cost_before.end());
    return {static_cast<std::size_t>(cheapest - cost_before.begin()),
            concatenate("the NPU's compiler takes ", most_nodes, " nodes at most")};
}

}  // namespace npu
