#include "codegen/access_map.hpp"

#include <cstring>

#include "codegen/segments.hpp"

namespace backplane::codegen {
namespace {

constexpr int most_index_arithmetic = 64;
constexpr std::string_view contents_prefix = "contents";

std::vector<Access> pad_operands(const Graph& graph, const Node& node, const Coordinates& at) {
    const Shape& shape = graph.shape(node.inputs[0]);
    Access inside{node.inputs[0], at, {}};
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
        const Dim& low = node.dims("low")[axis];
        inside.at[axis] = at[axis] - low;
        if (low != 0) inside.conditions.push_back(inside.at[axis]);
        if (node.dims("high")[axis] != 0) inside.conditions.push_back(shape[axis] - 1 - inside.at[axis]);
    }
    return {std::move(inside), {node.inputs[1], {}, {}}};
}

std::vector<Access> concat_operands(const Graph& graph, const Node& node, Coordinates at) {
    const auto axis = static_cast<std::size_t>(node.integer("axis"));
    std::vector<Access> parts;
    for (const ValueId part : node.inputs) {
        const Dim& length = graph.shape(part)[axis];
        parts.push_back({part, at, {length - 1 - at[axis]}});
        at[axis] = at[axis] - length;
    }
    parts.back().conditions.clear();
    return parts;
}

/// A coordinate that a tensor's contents decide. It only shows which indices it varies with.
Dim decided_by(ValueId contents, const Dim& position) {
    return max(position, Dim::symbol(concatenate(contents_prefix, contents)));
}

std::vector<Access> segment_operands(const SegmentReduction& reduction, const Coordinates& at) {
    Coordinates edge = at;
    edge[0] = decided_by(reduction.begins, at[0]);
    return {{reduction.initial, at, {}},
            {reduction.terms, edge, {}},
            {reduction.begins, {at[0]}, {}},
            {reduction.ends, {at[0]}, {}}};
}

}  // namespace

bool is_indirect(const Access& element) {
    return std::ranges::any_of(element.at, [](const Dim& at) {
        return any_symbol(at, [](const Dim::Atom& atom) { return atom.name.starts_with(contents_prefix); });
    });
}

std::uint64_t scalar_bits(const Node& constant) {
    std::uint64_t bits = 0;
    const auto bytes = constant.weight->bytes();
    std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
    return bits;
}

AccessMap::AccessMap(const Graph& graph)
    : graph_(graph),
      producers_(producers_of(graph)),
      index_arithmetic_(graph.values.size(), 0),
      is_output_(graph.values.size(), false),
      shows_constant_(graph.values.size(), false) {
    for (const ValueId output : graph.outputs) is_output_[output] = true;
    for (const Node& node : graph.nodes) {
        index_arithmetic_[node.output()] = count_index_arithmetic(node);
        shows_constant_[node.output()] =
            node.op == Op::constant || (is_view(node) && shows_constant(node.inputs[0]));
    }
}

int AccessMap::count_index_arithmetic(const Node& node) const {
    const TensorType& type = graph_.type(node.output());
    if (type.element != DataType::i64) return 0;
    if (node.op == Op::iota) return 1;
    if (node.op == Op::constant || node.op == Op::dim) return type.element_count() == 1 ? 1 : 0;
    if (!rearranges(node.op) && node.op != Op::add && node.op != Op::sub && node.op != Op::mul) return 0;
    int count = 1;
    for (const ValueId input : node.inputs) {
        if (index_arithmetic_[input] == 0) return 0;
        count += index_arithmetic_[input];
    }
    return count <= most_index_arithmetic ? count : 0;
}

bool AccessMap::is_view(const Node& node) const {
    if (node.op != Op::gather) return rearranges(node.op);
    return node.integer("in_range") != 0 && trust_in(node) == Trust::none &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                       [&](ValueId index) { return index_arithmetic_[index] != 0; });
}

Dim AccessMap::index_expression(const Access& element) const {
    const Node& node = *producer(element.value);
    if (node.op == Op::iota) return element.at[static_cast<std::size_t>(node.integer("axis"))];
    if (node.op == Op::dim) return node.dims("values").front();
    if (node.op == Op::constant) return static_cast<std::int64_t>(scalar_bits(node));
    const std::vector<Access> operands = operands_at(node, element.at);
    Dim left = index_expression(operands[0]);
    if (rearranges(node.op)) return left;
    const Dim right = index_expression(operands[1]);
    if (node.op == Op::mul) return left * right;
    return node.op == Op::add ? left + right : left - right;
}

Coordinates AccessMap::source_coordinates(const Node& node, const Coordinates& at) const {
    const Shape& source = graph_.shape(node.inputs[0]);
    if (node.op == Op::reshape) return reshape_coordinates(at, graph_.shape(node.output()), source);
    Coordinates result(at.size(), 0);
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
        if (node.op == Op::transpose) {
            result[static_cast<std::size_t>(node.integers("order")[axis])] = at[axis];
        } else if (node.op == Op::slice) {
            result[axis] = node.dims("starts")[axis] + (at[axis] * node.integers("steps")[axis]);
        } else if (source[axis] != 1) {
            result[axis] = at[axis];
        }
    }
    return result;
}

Coordinates AccessMap::result_coordinates(const Node& node, const Coordinates& at) const {
    if (node.op == Op::reshape) {
        return reshape_coordinates(at, graph_.shape(node.inputs[0]), graph_.shape(node.output()));
    }
    const Integers& order = node.integers("order");
    return permute(at, AxisOrder(order.begin(), order.end()));
}

Access AccessMap::index_at(ValueId index, Coordinates at) const {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
        if (graph_.shape(index)[axis] == 1) at[axis] = 0;
    }
    return {index, std::move(at), {}};
}

std::vector<Access> AccessMap::gather_operands(const Node& node, const Coordinates& at) const {
    const bool view = is_view(node);
    std::vector<Access> operands{{node.inputs[0], {}, {}}};
    auto next_index = node.inputs.begin() + 1;
    for (const std::int64_t source : node.integers("sources")) {
        if (source >= 0) {
            operands[0].at.push_back(at[static_cast<std::size_t>(source)]);
            continue;
        }
        Access index = index_at(*next_index++, at);
        if (view) {
            operands[0].at.push_back(index_expression(index));
            continue;
        }
        const Dim position = linearize(index.at, graph_.shape(index.value));
        operands[0].at.push_back(decided_by(index.value, position));
        operands.push_back(std::move(index));
    }
    return operands;
}

std::vector<Access> AccessMap::operands_at(const Node& node, const Coordinates& at) const {
    if (rearranges(node.op)) return {{node.inputs[0], source_coordinates(node, at), {}}};
    if (node.op == Op::gather) return gather_operands(node, at);
    if (node.op == Op::pad) return pad_operands(graph_, node, at);
    if (node.op == Op::concat) return concat_operands(graph_, node, at);
    if (SegmentReduction::is(node)) return segment_operands(SegmentReduction::of(node), at);
    // A scatter starts as a copy of its data.
    if (node.op == Op::scatter) return {{node.inputs[0], at, {}}};
    std::vector<Access> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) operands.push_back({input, at, {}});
    return operands;
}

}  // namespace backplane::codegen
