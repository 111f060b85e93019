#include "export/translation.hpp"

namespace backplane::core::exporting {
namespace {

Body body_of(Emitter& emit, const Graph& region, std::vector<Declaration> declared, const Tensors& inputs) {
    std::vector<Shape> shapes;
    shapes.reserve(region.outputs.size());
    for (const ValueId output : region.outputs) shapes.push_back(region.shape(output));
    return emit.body(std::move(declared), shapes, [&] { return write_region(emit, region, inputs); });
}

Tensors branch(const Call& call) {
    const Tensors operands = call.inputs(1);
    const SourceAttributes bodies{{"then_branch", body_of(call.emit, call.node.regions[0], {}, operands)},
                                  {"else_branch", body_of(call.emit, call.node.regions[1], {}, operands)}};
    return call.emit.node("If", {call.input(0)}, bodies, call.result_elements());
}

bool is_true(const Weight& condition) {
    return condition && condition->bytes().front() != std::byte{0};
}

/// Whether the loop makes all of its trips, and at least one.
bool runs_to_the_end(const Call& call) {
    const Graph& region = call.node.regions[0];
    const Node* goes_on = producers_of(region)[region.outputs[0]];
    return is_true(call.constant(0)) && goes_on != nullptr && is_true(goes_on->weight) &&
           provably_less(0, call.node.dims("trips")[0]);
}

/// Adds zeros for the iterations that did not run. Without any, not even the shape of a row is known.
Tensor filled_up(Emitter& emit, const Tensor& rows, const Shape& shape) {
    const Tensor flat = emit.apply("Reshape", {rows, emit.integers({-1})});
    const Tensor count = emit.node("Shape", {flat}, {}, {DataType::i64}).front();
    const Tensor missing = emit.apply("Sub", {emit.sizes({product(shape)}), count});
    const Tensor pads = emit.apply("Concat", {emit.integers({0}), missing}, {{"axis", std::int64_t{0}}});
    return emit.reshape(emit.apply("Pad", {flat, pads}), shape);
}

Tensors loop(const Call& call) {
    Emitter& emit = call.emit;
    const Graph& region = call.node.regions[0];
    const auto carried = static_cast<std::size_t>(call.node.integer("carried"));
    Tensors operands{emit.sizes(call.node.dims("trips"), {}), call.input(0)};
    // The region's inputs line up with the node's: it has the number where the node has the condition.
    Tensors inputs = call.inputs();
    std::vector<Declaration> declared;
    for (std::size_t i = 0; i <= carried; ++i) {
        const Value& value = region.values[region.inputs[i]];
        if (i > 0) operands.push_back(inputs[i]);
        inputs[i] = {emit.take_name(value.name), value.type.element};
        declared.push_back(declaration(inputs[i].name, value.type));
    }
    declared.insert(declared.begin() + 1, declaration(emit.take_name("condition"), {DataType::boolean, {}}));

    const Body body = body_of(emit, region, declared, inputs);
    Tensors results = emit.node("Loop", operands, {{"body", body}}, call.result_elements());
    if (runs_to_the_end(call)) return results;
    for (std::size_t i = carried; i < results.size(); ++i) {
        results[i] = filled_up(emit, results[i], call.graph.shape(call.node.outputs[i]));
    }
    return results;
}

}  // namespace

Translations control_flow_translations() {
    return {{Op::branch, branch}, {Op::loop, loop}};
}

}  // namespace backplane::core::exporting
