#include "interpreter/interpretation.hpp"

namespace backplane::core {
namespace {

void compute(const Graph& graph, Evaluation call, const Evaluator& evaluator, HostTensors& values) {
    const Node& node = call.node;
    std::vector<std::vector<std::byte>> results;
    results.reserve(node.outputs.size());
    for (const ValueId input : node.inputs) call.operands.push_back(values[input].view());
    for (const ValueId output : node.outputs) {
        std::byte* bytes =
            results.emplace_back(evaluate(graph.type(output).byte_size(), call.symbols)).data();
        call.results.push_back({values[output].element, values[output].sizes, bytes});
    }
    evaluator(call);
    for (std::size_t i = 0; i < results.size(); ++i) {
        values[node.outputs[i]].elements = make_weight(std::move(results[i]));
    }
}

/// A value is dropped after the node that `last_readers` has for it, if it has one.
HostTensors interpret_nodes(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                            Cancellation cancellation, const Evaluator& evaluator,
                            const std::vector<const Node*>& last_readers) {
    HostTensors values;
    values.reserve(graph.values.size());
    for (const Value& value : graph.values) {
        values.push_back({value.type.element, evaluate(value.type.shape, symbols), nullptr});
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
    for (const Node& node : graph.nodes) {
        if (node.op == Op::constant) {
            values[node.output()].elements = node.weight;
            continue;
        }
        compute(graph, {node, {}, {}, symbols, cancellation}, evaluator, values);
        for (const ValueId input : node.inputs) {
            if (last_readers[input] == &node) values[input].elements.reset();
        }
    }
    return values;
}

}  // namespace

HostTensors interpret_outputs(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                              Cancellation cancellation, const Evaluator& evaluator) {
    std::vector<const Node*> last_readers(graph.values.size(), nullptr);
    for (const Node& node : graph.nodes) {
        for (const ValueId input : node.inputs) last_readers[input] = &node;
    }
    for (const ValueId output : graph.outputs) last_readers[output] = nullptr;
    return pick(interpret_nodes(graph, inputs, symbols, cancellation, evaluator, last_readers),
                graph.outputs);
}

HostTensors interpret_values(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                             Cancellation cancellation) {
    const std::vector<const Node*> nobody(graph.values.size(), nullptr);
    return interpret_nodes(graph, inputs, symbols, cancellation, interpret, nobody);
}

}  // namespace backplane::core
