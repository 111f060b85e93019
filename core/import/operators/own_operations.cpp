#include <charconv>

#include "import/operators/operators.hpp"
#include "import/operators/window.hpp"
#include "passes/folding_builder.hpp"

namespace backplane::core::lowering {
namespace {

/// A number, or else the name of a symbol.
Dim parse_dim(const std::string& text) {
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (end != text.data() + text.size()) return Dim::symbol(text);
    expect(error == std::errc(), "'", text, "' is not a dimension");
    return number;
}

Shape read_dims(NodeContext& node, std::string_view name) {
    const auto* texts = std::get_if<std::vector<std::string>>(node.attribute(name));
    if (texts == nullptr) {
        const Integers sizes = node.integers(name);
        return {sizes.begin(), sizes.end()};
    }
    const Graph& graph = node.builder().graph();
    std::set<std::string> bound;
    for (const ValueId input : graph.inputs) {
        for (const Dim& dim : graph.shape(input)) collect_symbols(dim, bound);
    }
    Shape dims;
    for (const std::string& text : *texts) {
        dims.push_back(parse_dim(text));
        expect(dims.back().is_constant() || bound.contains(text), "attribute '", name, "' names dimension '",
               text, "', which no input has");
    }
    return dims;
}

template <typename T>
AttributeValue read_as(NodeContext& node, std::string_view name) {
    if constexpr (std::is_same_v<T, Shape>) {
        return read_dims(node, name);
    } else {
        return node.get<T>(name);
    }
}

/// In the order of `AttributeValue`.
constexpr std::array readers{read_as<std::int64_t>,        read_as<double>,
                             read_as<std::string>,         read_as<Integers>,
                             read_as<std::vector<double>>, read_as<Shape>};
static_assert(readers.size() == std::variant_size_v<AttributeValue>);

}  // namespace

Tensors own_operation(NodeContext& node) {
    const OpInfo& op = info(parse_op(node.op_type()));
    if (op.op == Op::constant) return {node.constant(node.get<ConstantTensor>("value"))};
    Attributes attributes;
    for (const AttributeSpec& spec : attributes_of(op)) {
        attributes.emplace(spec.name, readers.at(spec.alternative)(node, spec.name));
    }
    // Providers drop their checks on this promise, so a model's word for it is not taken.
    if (op.op == Op::gather) attributes["in_range"] = std::int64_t{0};
    if (op.op_class == OpClass::source)
        return {{node.builder(), node.builder().apply(op.op, {}, attributes)}};
    Tensors operands{node.input(0)};
    while (const auto next = node.optional_input(operands.size())) operands.push_back(*next);
    if (op.op == Op::max_pool || op.op == Op::average_pool)
        refuse_vast_window(operands.front(), read_dims(node, "window"));
    return apply_all(op.op, operands, attributes);
}

}  // namespace backplane::core::lowering
