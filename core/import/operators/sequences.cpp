#include "import/iteration_forms.hpp"
#include "import/operators/structures.hpp"

// A sequence whose length is known is a list of values, and costs nothing. Any other is the host's.

namespace backplane::core::lowering {
namespace {

using Outputs = std::vector<Binding>;
using Kind = HostStep::Kind;

/// Beyond this many, parts are cheaper as data than as nodes.
constexpr std::int64_t most_unrolled_parts = 256;

Outputs sequence_of(const StructuralNode& node, std::vector<ValueId> tensors) {
    const Graph& graph = node.context.builder().graph();
    for (const ValueId tensor : tensors) {
        const DataType element = graph.type(tensors.front()).element;
        expect(graph.type(tensor).element == element, "a sequence of ", element, " cannot hold ",
               graph.type(tensor));
    }
    return {{ValueKind::sequence, std::move(tensors)}};
}

/// The one number in `x`, if it is a constant.
std::optional<std::int64_t> constant_in(Tensor x) {
    expect(is_integer(x.element()), "an integer is needed, not ", x.type());
    const std::optional<Dim> known = as_scalar(x).known_dim();
    return known && known->is_constant() ? std::optional(known->offset()) : std::nullopt;
}

/// The place that input `index` names in the sequence, if that is known. It may be at most `last` from its
/// end, and is that one if the input is omitted.
std::optional<std::ptrdiff_t> known_position(const StructuralNode& node, std::size_t index,
                                             std::int64_t last) {
    const Binding sequence = node.operand(0, ValueKind::sequence);
    const std::int64_t length = std::ssize(sequence.tensors);
    const std::optional<Tensor> given = node.optional_tensor(index);
    const std::optional<std::int64_t> position = given ? constant_in(*given) : length + last;
    if (sequence.parameter || !position) return std::nullopt;
    return position_in_sequence(*position, length, length + last);
}

Outcome empty(const StructuralNode& node) {
    node.context.ignore({"dtype"});
    return sequence_of(node, {});
}

Outcome construct(const StructuralNode& node) {
    Tensors tensors{node.tensor(0)};
    for (std::size_t index = 1; index < node.operands.size(); ++index) tensors.push_back(node.tensor(index));
    return sequence_of(node, ids_of(tensors));
}

Outcome length(const StructuralNode& node) {
    const Binding sequence = node.operand(0, ValueKind::sequence);
    if (sequence.parameter) return HostWork{HostStep{Kind::length}, {sequence}};
    return Outputs{binding_of(node.context.from_dims({}, {std::ssize(sequence.tensors)}))};
}

Outcome at(const StructuralNode& node) {
    const Binding given = node.operand(1, ValueKind::tensor);
    const auto position = known_position(node, 1, -1);
    if (!position) return HostWork{HostStep{Kind::at}, {node.operand(0), given}};
    return Outputs{binding_of(node.operand(0).tensors[*position])};
}

/// SequenceMap gives a tensor whole to each iteration.
Outcome item(const StructuralNode& node) {
    return node.operand(0).kind == ValueKind::tensor ? Outputs{node.operand(0)} : at(node);
}

Outcome insert(const StructuralNode& node) {
    const Tensor added = node.tensor(1);
    const auto position = known_position(node, 2, 0);
    if (!position)
        return HostWork{HostStep{Kind::insert}, {node.operand(0), node.operand(1), node.operand(2)}};
    std::vector<ValueId> tensors = node.operand(0).tensors;
    tensors.insert(tensors.begin() + *position, added.id());
    return sequence_of(node, std::move(tensors));
}

Outcome erase(const StructuralNode& node) {
    const auto position = known_position(node, 1, -1);
    if (!position) return HostWork{HostStep{Kind::erase}, {node.operand(0), node.operand(1)}};
    std::vector<ValueId> tensors = node.operand(0).tensors;
    tensors.erase(tensors.begin() + *position);
    return sequence_of(node, std::move(tensors));
}

/// The sizes of the parts, if their number is known and small.
std::optional<Shape> known_parts(const Dim& extent, const std::optional<Tensor>& given) {
    if (given && given->rank() == 1) {
        const bool are_few = given->dim(0).is_constant() && given->dim(0).offset() <= most_unrolled_parts;
        return are_few ? given->known_dims() : std::nullopt;
    }
    const std::optional<std::int64_t> size = given ? constant_in(*given) : 1;
    if (!size || *size < 1 || !extent.is_constant() || extent.offset() / *size > most_unrolled_parts)
        return std::nullopt;
    Shape parts(extent.offset() / *size, *size);
    if (extent.offset() % *size != 0) parts.emplace_back(extent.offset() % *size);
    return parts;
}

Outcome split(const StructuralNode& node) {
    const Tensor x = node.tensor(0);
    const std::optional<Tensor> given = node.optional_tensor(1);
    expect(!given || (is_integer(given->element()) && given->rank() <= 1),
           "the sizes must be one integer or a list of them");
    const std::size_t axis = node.context.axis(x, 0);
    const bool keeps_axis = node.context.flag("keepdims", true) || given;
    const std::optional<Shape> sizes = known_parts(x.dim(axis), given);
    if (!sizes)
        return HostWork{HostStep{Kind::split, static_cast<std::int64_t>(axis), keeps_axis},
                        {node.operand(0), node.operand(1)}};

    expect_sizes(*sizes);
    node.context.require_equal(std::accumulate(sizes->begin(), sizes->end(), Dim(0)), x.dim(axis),
                               "the sum of the parts");
    Tensors parts;
    Dim start = 0;
    for (const Dim& size : *sizes) {
        const Tensor part = slice_axis(x, axis, std::exchange(start, start + size), size);
        parts.push_back(keeps_axis ? part : squeeze(part, {axis}));
    }
    return sequence_of(node, ids_of(parts));
}

Outcome join(const StructuralNode& node) {
    const Binding sequence = node.operand(0, ValueKind::sequence);
    const std::int64_t given_axis = node.context.integer("axis");
    const bool stacks = node.context.flag("new_axis");
    if (sequence.tensors.empty()) return HostWork{HostStep{Kind::concat, given_axis, !stacks}, {sequence}};

    Tensors parts = tensors_of(node.context.builder(), sequence.tensors);
    const std::size_t axis = resolve_axis(given_axis, parts.front().rank() + (stacks ? 1 : 0));
    for (Tensor& part : parts) {
        if (stacks) part = reshape(part, joined({part.dims(0, axis), {1}, part.dims(axis)}));
    }
    return Outputs{binding_of(concat(parts, axis))};
}

// Whether an optional has a value is always known: each answer has a lowering of its own.

Outcome wrap(const StructuralNode& node) {
    node.context.ignore({"type"});
    return Outputs{node.operand(0)};
}

Outcome has_element(const StructuralNode& node) {
    const bool has_one = node.operand(0).kind != ValueKind::nothing;
    return Outputs{binding_of(node.context.scalar(DataType::boolean, has_one ? 1 : 0))};
}

Outcome get_element(const StructuralNode& node) {
    expect(node.operand(0).kind != ValueKind::nothing, "the optional has no value");
    return Outputs{node.operand(0)};
}

}  // namespace

std::vector<Structure> sequence_structures() {
    return {
        {"ConcatFromSequence", join, 1},
        {"Item", item, 2, scan_domain},
        {"Optional", wrap, 1},
        {"OptionalGetElement", get_element, 1},
        {"OptionalHasElement", has_element, 1},
        {"SequenceAt", at, 2},
        {"SequenceConstruct", construct, SIZE_MAX},
        {"SequenceEmpty", empty, 0},
        {"SequenceErase", erase, 2},
        {"SequenceInsert", insert, 3},
        {"SequenceLength", length, 1},
        {"SplitToSequence", split, 2},
    };
}

}  // namespace backplane::core::lowering
