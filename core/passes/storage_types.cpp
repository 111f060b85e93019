#include "passes/storage_types.hpp"

#include "passes/code_arithmetic.hpp"
#include "passes/passes.hpp"

namespace backplane::core {
namespace {

bool has_storage_types(const Graph& graph) {
    const auto is_stored = [](const Value& value) { return is_storage_only(value.type.element); };
    const auto has_such_region = [](const Node& node) {
        return std::ranges::any_of(node.regions, has_storage_types);
    };
    return std::ranges::any_of(graph.values, is_stored) || std::ranges::any_of(graph.nodes, has_such_region);
}

/// Where each field of `bits` starts in a byte.
ValueId field_offsets(GraphBuilder& builder, std::int64_t bits) {
    std::vector<std::uint8_t> offsets(8 / bits);
    for (std::size_t field = 0; field < offsets.size(); ++field)
        offsets[field] = static_cast<std::uint8_t>(field * bits);
    return builder.constant({DataType::u8, {std::ssize(offsets)}}, copy_to_weight<std::uint8_t>(offsets));
}

bool is_packed(const TensorType& type) {
    return elements_per_byte(type.element) > 1;
}

TensorType bytes_of(const TensorType& type) {
    return {DataType::u8, is_packed(type) ? Shape{type.byte_size()} : type.shape};
}

/// Works in place: a node that only moves elements stays as it is, and moves their codes.
class Expansion {
public:
    explicit Expansion(Graph& graph) : graph_(graph), builder_(graph), renamed_(graph.values.size()) {
        std::iota(renamed_.begin(), renamed_.end(), 0);
        declared_.reserve(graph.values.size());
        for (Value& value : graph.values) {
            declared_.push_back(value.type);
            if (is_storage_only(value.type.element)) value.type.element = DataType::u8;
        }
    }

    enum class Ports : std::uint8_t { packed, codes };

    void run(Ports ports) && {
        std::vector<Node> nodes = std::exchange(graph_.nodes, {});
        for (const ValueId input : graph_.inputs) {
            if (ports == Ports::codes || !is_packed(declared_[input])) continue;
            builder_.set_origins({{graph_.values[input].name, "Input"}});
            graph_.values[input].type = bytes_of(declared_[input]);
            renamed_[input] = unpacked(input, declared_[input]);
        }
        for (Node& node : nodes) add(std::move(node));
        for (ValueId& output : graph_.outputs) {
            builder_.set_origins({{graph_.values[output].name, "Output"}});
            const TensorType& type = declared_[output];
            output = ports == Ports::packed ? packed(renamed_[output], type) : renamed_[output];
        }
        graph_ = remove_dead_nodes(std::move(graph_));
    }

private:
    void add(Node node) {
        builder_.set_origins(node.origins);
        if (const std::optional<ValueId> replacement = replacement_for(node)) {
            renamed_[node.output()] = *replacement;
            if (std::string& name = graph_.values[*replacement].name; name.empty())
                name = graph_.values[node.output()].name;
            return;
        }
        for (ValueId& input : node.inputs) input = renamed_[input];
        for (Graph& region : node.regions) Expansion(region).run(Ports::codes);
        graph_.nodes.push_back(std::move(node));
    }

    std::optional<ValueId> replacement_for(const Node& node) {
        if (node.op != Op::constant && node.op != Op::cast && node.op != Op::bitcast) return std::nullopt;
        const TensorType& result = declared_[node.output()];
        const DataType to = result.element;
        if (node.op == Op::constant) {
            if (!is_storage_only(to)) return std::nullopt;
            return unpacked(builder_.constant(bytes_of(result), node.weight), result);
        }
        const DataType from = declared_[node.inputs.front()].element;
        if (!is_storage_only(from) && !is_storage_only(to)) return std::nullopt;
        ValueId x = renamed_[node.inputs.front()];
        if (node.op == Op::bitcast) return bitcast(builder_, x, builder_.element(node.output()));
        if (is_storage_only(from)) x = decode(builder_, x, from);
        return is_storage_only(to) ? encode(builder_, x, to) : builder_.cast(x, to);
    }

    ValueId unpacked(ValueId bytes, const TensorType& type) {
        if (!is_packed(type)) return bytes;
        const ValueId codes = unpack_bits(builder_, bytes, info(type.element).bits, type.element_count());
        return builder_.reshape(codes, type.shape);
    }

    ValueId packed(ValueId codes, const TensorType& type) {
        if (!is_packed(type)) return codes;
        const std::int64_t fields = elements_per_byte(type.element);
        const Dim count = type.element_count();
        const Dim size = type.byte_size();
        codes = builder_.pad(builder_.reshape(codes, {count}), builder_.scalar(DataType::u8, 0), {0},
                             {(size * fields) - count});
        const ValueId placed = builder_.pointwise(
            Op::shift_left, {builder_.reshape(codes, {size, fields}), field_offsets(builder_, 8 / fields)});
        return builder_.reshape(builder_.reduce(placed, {1}, Combiner::add), {size});
    }

    Graph& graph_;
    GraphBuilder builder_;
    std::vector<ValueId> renamed_;
    std::vector<TensorType> declared_;
};

}  // namespace

Graph expand_storage_types(Graph graph) {
    if (has_storage_types(graph)) Expansion(graph).run(Expansion::Ports::packed);
    return graph;
}

ValueId unpack_bits(GraphBuilder& builder, ValueId bytes, std::int64_t bits, const Dim& count) {
    Shape shape = builder.shape(bytes);
    ValueId fields = bytes;
    if (bits < 8) {
        Shape columns = shape;
        columns.emplace_back(1);
        fields = builder.pointwise(Op::shift_right,
                                   {builder.reshape(bytes, columns), field_offsets(builder, bits)});
        shape.back() = shape.back() * (8 / bits);
        fields = builder.reshape(with_number(builder, Op::bit_and, fields, (1 << bits) - 1), shape);
    }
    shape.back() = count;
    return builder.slice(fields, Shape(shape.size(), 0), Integers(shape.size(), 1), shape);
}

}  // namespace backplane::core
