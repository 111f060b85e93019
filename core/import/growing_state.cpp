#include "import/growing_state.hpp"

#include <backplane/graph/builder.hpp>

#include "passes/passes.hpp"

namespace backplane::core {
namespace {

/// What follows the first `length` positions of `whole`.
ValueId rest_of(GraphBuilder& builder, ValueId whole, std::size_t axis, const Dim& length) {
    const Graph& graph = builder.graph();
    const auto maker = std::ranges::find(graph.nodes, std::vector{whole}, &Node::outputs);
    if (maker != graph.nodes.end() && maker->op == Op::concat && maker->inputs.size() == 2 &&
        std::cmp_equal(maker->integer("axis"), axis) && graph.shape(maker->inputs[0])[axis] == length) {
        return maker->inputs[1];
    }
    Shape shape = builder.shape(whole);
    Shape starts(shape.size(), 0);
    starts[axis] = length;
    shape[axis] = shape[axis] - length;
    return builder.slice(whole, starts, Integers(shape.size(), 1), shape);
}

}  // namespace

std::vector<Carried> find_growing(const Scope& scope, const Piece& piece) {
    if (!piece.is_whole()) return {};
    const Graph& graph = piece.graph;
    const std::vector<const Node*> producers = producers_of(graph);
    std::vector<Carried> found;
    for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
        const Node* node = producers[graph.outputs[output]];
        if (node == nullptr || node->op != Op::concat) continue;
        const auto first = std::ranges::find(graph.inputs, node->inputs.front());
        if (first == graph.inputs.end()) continue;
        const SlotId input = piece.inputs[first - graph.inputs.begin()];
        if (input >= scope.model->inputs.size() || std::ranges::count(found, input, &Carried::input) != 0)
            continue;
        const auto axis = static_cast<std::size_t>(node->integer("axis"));
        const Declaration& declared = scope.model->inputs[input];
        // Elements that share a byte could not be appended.
        if (declared.shape && !(*declared.shape)[axis].is_constant() &&
            elements_per_byte(graph.type(*first).element) == 1)
            found.push_back({output, input, axis, concatenate("capacity of ", declared.name)});
    }
    return found;
}

void take_spare_room(const Scope& scope, const Substitution& symbols, Piece& piece) {
    if (std::ranges::none_of(scope.carried,
                             [](const Carried& carried) { return carried.growing_axis.has_value(); }))
        return;
    if (!piece.is_whole())
        fail(ErrorCode::unsupported, "for these inputs, the model's state cannot grow in place");
    Graph& graph = piece.graph;
    GraphBuilder builder(graph);
    for (const Carried& carried : scope.carried) {
        if (!carried.growing_axis) continue;
        const std::size_t axis = *carried.growing_axis;
        const Declaration& declared = scope.model->inputs[carried.input];
        builder.set_origins({{declared.name, "Input"}});
        const Dim length = substitute(declared.shape.value()[axis], symbols);
        graph.outputs[carried.output] = rest_of(builder, graph.outputs[carried.output], axis, length);

        const auto slot = std::ranges::find(piece.inputs, carried.input);
        if (slot == piece.inputs.end()) continue;
        ValueId& input = graph.inputs[slot - piece.inputs.begin()];
        const TensorType used = graph.type(input);
        TensorType roomy = used;
        roomy.shape[axis] = substitute(Dim::symbol(carried.capacity), symbols);
        const ValueId old_input = std::exchange(input, graph.add_value(roomy, declared.name));
        builder.apply(
            Op::slice, {input},
            {{"starts", Shape(used.rank(), 0)}, {"steps", Integers(used.rank(), 1)}, {"shape", used.shape}});
        graph.nodes.back().outputs = {old_input};
        std::rotate(graph.nodes.begin(), graph.nodes.end() - 1, graph.nodes.end());
    }
    graph = remove_dead_nodes(std::move(graph));
}

}  // namespace backplane::core
