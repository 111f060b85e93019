#include "export/translation.hpp"

#include <backplane/graph/builder.hpp>

#include "passes/decompose.hpp"
#include "passes/elementwise.hpp"

namespace backplane::core::exporting {
namespace {

bool reads_narrow(const Node& node, std::size_t operand) {
    if (node.op == Op::gather) return operand >= 1;
    if (node.op == Op::scatter) return operand >= 2;
    return node.op == Op::broadcast || is_elementwise(node.op);
}

bool is_narrower(const Shape& narrow, const Shape& shape) {
    return !std::ranges::equal(narrow, shape,
                               [](const Dim& kept, const Dim& dim) { return kept != 1 || dim == 1; });
}

Tensor in_shape(Emitter& emit, const Held& value, const Shape& shape) {
    if (value.elements && std::ranges::all_of(shape, &Dim::is_constant)) {
        return emit.constant({value.narrow.element, shape}, value.elements, value.narrow.name);
    }
    const Tensor x = value.elements ? in_shape(emit, value, value.shape) : value.narrow;
    return shape == value.shape ? x : emit.reshape(x, shape);
}

Tensors write_custom(const Call& call) {
    const std::string& name = call.node.other_name;
    if (name.find('.') == std::string::npos) fail(ErrorCode::unsupported, "'", name, "' has no ONNX domain");
    Attributes attributes = call.node.attributes;
    std::erase_if(attributes, [](const auto& entry) { return entry.first.starts_with("backplane."); });
    for (const auto& [key, value] : attributes) {
        const auto* dims = std::get_if<Shape>(&value);
        if (dims != nullptr && !std::ranges::all_of(*dims, &Dim::is_constant)) {
            fail(ErrorCode::unsupported, "attribute '", key, "' of ", name, " depends on symbols");
        }
    }
    return call.emit.node(name, call.inputs(), source_attributes(attributes), call.result_elements());
}

Tensors translate(const Call& call) {
    static const auto table = [] {
        std::map<Op, Tensors (*)(const Call&)> writers{{Op::other, write_custom}};
        for (const auto family : {control_flow_translations, indexing_translations, movement_translations,
                                  pointwise_translations, reduction_translations, window_translations}) {
            for (const Translation& translation : family())
                writers.emplace(translation.op, translation.write);
        }
        return writers;
    }();
    return table.at(call.node.op)(call);
}

/// The graph may be a plugin's own work.
void check(const Graph& graph, const Node& node) {
    for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
            const DataType type = graph.type(value).element;
            if (find_data_type(type) != nullptr && !is_storage_only(type)) continue;
            fail(ErrorCode::unsupported, type, " is not written as ONNX");
        }
    }
    if (node.op == Op::other) return;
    const auto agrees = [&](const TensorType& type, ValueId output) {
        return type.element == graph.type(output).element && type.rank() == graph.type(output).rank();
    };
    rules::expect(std::ranges::equal(check_node(graph, node).results, node.outputs, agrees),
                  "its results are not those of ", name_of(node));
}

class RegionWriter {
public:
    /// `output_names` is empty, or has a name from the emitter for each output.
    RegionWriter(Emitter& emit, const Graph& graph, const Tensors& inputs,
                 std::span<const std::string> output_names = {})
        : emit_(emit), graph_(graph), is_needed_whole_(graph.values.size(), false) {
        for (const Value& value : graph.values)
            values_.push_back({value.type.shape, {{}, value.type.element}});
        for (std::size_t i = 0; i < inputs.size(); ++i) values_[graph.inputs.at(i)].narrow = inputs[i];
        for (std::size_t i = 0; i < output_names.size(); ++i)
            ports_.try_emplace(graph.outputs[i], output_names[i]);
        for (const ValueId output : graph.outputs) is_needed_whole_[output] = true;
        for (const Node& node : graph.nodes) {
            for (std::size_t i = 0; i < node.inputs.size(); ++i) {
                if (!reads_narrow(node, i)) is_needed_whole_[node.inputs[i]] = true;
            }
        }
    }

    void write(const Node& node) {
        check(graph_, node);
        emit_.begin(node.origins.empty() ? std::string(name_of(node)) : node.origins.front().name);
        std::vector<Held> results = results_of(node);
        for (std::size_t i = 0; i < results.size(); ++i) settle(node.outputs[i], std::move(results[i]));
    }

    Tensor whole(ValueId id) {
        const Held& value = values_[id];
        return value.whole ? *value.whole : in_shape(emit_, value, value.shape);
    }

private:
    [[nodiscard]] Shape narrow_shape(const Node& node, ValueId output) const {
        Shape shape = graph_.shape(output);
        if (node.op == Op::iota) return line_along(shape, node.integer("axis"));
        for (std::size_t axis = 0; axis < shape.size() && is_elementwise(node.op); ++axis) {
            const auto repeats = [&](ValueId input) { return values_[input].shape[axis] == 1; };
            if (std::ranges::all_of(node.inputs, repeats)) shape[axis] = 1;
        }
        return shape;
    }

    /// Stands for a tensor that has no elements, with which many operators and compilers cannot cope.
    static Held empty(const TensorType& type) {
        Shape shape = type.shape;
        std::ranges::replace_if(shape, std::not_fn(&Dim::is_constant), 1);
        return {shape, {{}, type.element}, make_weight({})};
    }

    std::vector<Held> results_of(const Node& node) {
        std::vector<Held> results;
        const auto is_empty = [&](ValueId value) { return graph_.type(value).element_count() == 0; };
        if (std::ranges::all_of(node.outputs, is_empty)) {
            for (const ValueId output : node.outputs) results.push_back(empty(graph_.type(output)));
            return results;
        }
        const Value& first = graph_.values[node.output()];
        if (node.op == Op::constant)
            return {{first.type.shape, {first.name, first.type.element}, node.weight}};
        if (node.op == Op::broadcast || node.op == Op::reshape) {
            const Held& source = values_[node.inputs[0]];
            if (node.op == Op::broadcast) return {{source.shape, source.narrow, source.elements}};
            if (source.elements && !source.whole && first.type.is_static()) {
                return {{first.type.shape, source.narrow, source.elements}};
            }
        }
        for (Tensor& result : translate(Call(emit_, graph_, node, values_))) {
            results.push_back({narrow_shape(node, node.outputs.at(results.size())), std::move(result)});
        }
        if (node.op == Op::reshape && !values_[node.inputs[0]].whole)
            results[0].reshaped_from = node.inputs[0];
        return results;
    }

    /// Expands the value if it must be, and gives it the user's name.
    void settle(ValueId id, Held held) {
        const Value& value = graph_.values[id];
        Held& stored = values_[id] = std::move(held);
        if (is_narrower(stored.shape, value.type.shape)) {
            if (!is_needed_whole_[id]) return;
            stored.whole = emit_.expand(in_shape(emit_, stored, stored.shape), value.type.shape);
        }
        const auto port = ports_.find(id);
        if (stored.elements && !stored.whole) {
            if (port == ports_.end()) return;
            stored.whole = in_shape(emit_, stored, stored.shape);
        }
        Tensor& tensor = stored.whole ? *stored.whole : stored.narrow;
        if (port != ports_.end()) {
            tensor = emit_.named(tensor, port->second);
        } else if (!value.name.empty() && emit_.is_fresh(tensor)) {
            tensor = emit_.named(tensor, emit_.take_name(value.name));
        }
        emit_.declare(tensor, value.type.shape);
    }

    Emitter& emit_;
    const Graph& graph_;
    std::vector<Held> values_;
    std::vector<bool> is_needed_whole_;
    std::map<ValueId, std::string> ports_;
};

}  // namespace

const Tensor* Call::expanded(std::size_t index) const {
    const Held& value = held(index);
    return value.whole && !reads_narrow(node, index) ? &*value.whole : nullptr;
}

const Shape& Call::shape(std::size_t index) const {
    return expanded(index) != nullptr ? graph.shape(node.inputs[index]) : held(index).shape;
}

Tensor Call::input(std::size_t index) const {
    if (const Tensor* whole = expanded(index)) return *whole;
    Shape written = shape(index);
    // Compilers know a bias or a scalar by its rank, and the other operand gives the result's.
    const auto is_computed = [&](ValueId value) { return !values_[value].elements; };
    if (constant(index) && is_elementwise(node.op) && std::ranges::any_of(node.inputs, is_computed)) {
        written.erase(written.begin(),
                      std::ranges::find_if(written, [](const Dim& dim) { return dim != 1; }));
    }
    return in_shape(emit, held(index), written);
}

Tensors Call::inputs(std::size_t first) const {
    Tensors operands;
    for (std::size_t index = first; index < node.inputs.size(); ++index) operands.push_back(input(index));
    return operands;
}

Tensor Call::input_as(std::size_t index, const Shape& to) const {
    if (const Tensor* whole = expanded(index)) return to == shape(index) ? *whole : emit.reshape(*whole, to);
    const Held& value = held(index);
    return in_shape(emit, value.reshaped_from && to != value.shape ? values_[*value.reshaped_from] : value,
                    to);
}

std::vector<DataType> Call::result_elements() const {
    std::vector<DataType> elements;
    elements.reserve(node.outputs.size());
    for (const ValueId output : node.outputs) elements.push_back(graph.type(output).element);
    return elements;
}

Tensors write_region(Emitter& emit, const Graph& region, const Tensors& inputs) {
    RegionWriter writer(emit, region, inputs);
    for (const Node& node : region.nodes) writer.write(node);
    Tensors outputs;
    for (const ValueId output : region.outputs) outputs.push_back(writer.whole(output));
    return outputs;
}

Tensors write_pieces(const Call& call) {
    Graph alone;
    GraphBuilder builder(alone);
    Node composite = call.node;
    for (ValueId& input : composite.inputs) input = builder.input({}, call.graph.type(input));
    alone.outputs = builder.append(std::move(composite));
    return write_region(call.emit, decompose(alone, {true}), call.inputs());
}

std::vector<Outcome> describe_nodes(const Graph& graph) {
    Emitter emit(graph);
    RegionWriter writer(emit, graph, emit.inputs(), emit.output_names());
    std::vector<Outcome> outcomes;
    for (const Node& node : graph.nodes) {
        try {
            writer.write(node);
            outcomes.push_back({emit.take_operators(), {}});
        } catch (const Error& error) {
            emit.take_operators();
            outcomes.push_back({{}, error.what()});
        }
    }
    return outcomes;
}

std::string write_model(const Graph& graph) {
    Emitter emit(graph);
    RegionWriter writer(emit, graph, emit.inputs(), emit.output_names());
    for (const Node& node : graph.nodes) {
        try {
            writer.write(node);
        } catch (const Error& error) {
            fail(error.code(),
                 node.origins.empty() ? std::string(name_of(node)) : concatenate(node.origins[0]), ": ",
                 error.what());
        }
    }
    // Unlike a subgraph, a plugin's own graph may give an input, or one value twice.
    emit.begin("output");
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
        const Tensor output = writer.whole(graph.outputs[i]);
        if (output.name != emit.output_names()[i]) emit.named(output, emit.output_names()[i]);
    }
    return std::move(emit).finish();
}

}  // namespace backplane::core::exporting
