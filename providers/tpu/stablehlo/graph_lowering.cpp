#include "tpu/stablehlo/graph_lowering.hpp"

#include <fmt/format.h>

#include <backplane/graph/operations.hpp>

#include "codegen/access_map.hpp"

namespace backplane::tpu::stablehlo {
namespace {

Tensor lower_slice(Writer& write, const Call& call) {
    Integers starts = call.sizes("starts");
    Integers steps = call.node.integers("steps");
    Integers limits;
    Integers reversed;
    for (std::size_t axis = 0; axis < starts.size(); ++axis) {
        if (call.result.shape[axis] == 1) steps[axis] = 1;
        const std::int64_t last = starts[axis] + ((call.result.shape[axis] - 1) * steps[axis]);
        if (steps[axis] < 0) reversed.push_back(static_cast<std::int64_t>(axis));
        limits.push_back(std::max(starts[axis], last) + 1);
        starts[axis] = std::min(starts[axis], last);
        steps[axis] = std::abs(steps[axis]);
    }
    const Tensor part = write.apply("slice", {call.x()}, call.result,
                                    fmt::format("start_indices = {}, limit_indices = {}, strides = {}",
                                                array_of(starts), array_of(limits), array_of(steps)));
    return reversed.empty() ? part
                            : write.apply("reverse", {part}, part, "dimensions = " + array_of(reversed));
}

Tensor lower_pad(Writer& write, const Call& call) {
    return write.apply("pad", {call.x(), write.reshape(call.operands[1], {})}, call.result,
                       fmt::format("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                                   array_of(call.sizes("low")), array_of(call.sizes("high")),
                                   array_of(Integers(call.result.shape.size(), 0))));
}

Tensor lower_dim(Writer& write, const Call& call) {
    Tensors parts;
    for (const std::int64_t value : call.sizes("values"))
        parts.push_back(write.bits({DataType::i64, {1}}, static_cast<std::uint64_t>(value)));
    return write.reshape(write.concatenate(parts, 0), call.result.shape);
}

Tensor lower_single(Context& context, const Call& call) {
    Writer& write = context.write;
    switch (call.node.op) {
        case Op::iota: return write.iota(call.result, call.node.integer("axis"));
        case Op::dim: return lower_dim(write, call);
        case Op::reshape: return write.reshape(call.x(), call.result.shape);
        case Op::transpose: return write.transpose(call.x(), call.node.integers("order"));
        case Op::broadcast: return write.broadcast(call.x(), call.result.shape);
        case Op::slice: return lower_slice(write, call);
        case Op::pad: return lower_pad(write, call);
        case Op::concat: return write.concatenate(call.operands, call.axis());
        case Op::gather: return lower_gather(context, call);
        case Op::reduce: return lower_reduce(context, call);
        case Op::scan: return lower_scan(context, call);
        case Op::dot: return lower_dot(context, call);
        case Op::neg:
        case Op::abs:
        case Op::relu:
        case Op::sigmoid:
        case Op::gelu: return lower_activation(context, call);
        case Op::softmax: return lower_softmax(context, call);
        case Op::layer_norm: return lower_layer_norm(context, call);
        case Op::convolution: return lower_convolution(context, call);
        case Op::max_pool: return lower_max_pool(context, call);
        case Op::average_pool: return lower_average_pool(context, call);
        default:
            return lower_pointwise(context, call.node.op, call.operands, call.result.element,
                                   call.node.attributes);
    }
}

std::vector<Type> result_types(const Graph& graph, const Node& node) {
    std::vector<Type> types;
    types.reserve(node.outputs.size());
    for (const ValueId output : node.outputs) types.push_back(type_of(graph.type(output)));
    return types;
}

Tensor take_last(Tensors& tensors) {
    Tensor last = std::move(tensors.back());
    tensors.pop_back();
    return last;
}

}  // namespace

Tensor GraphLowering::add_parameter(Parameter parameter) {
    if (parameter.type.count() == 0) return context_.write.bits(parameter.type, 0);
    return parameters_.emplace_back(
        context_.write.declare(context_.module.parameters.emplace_back(std::move(parameter)).type));
}

Tensors GraphLowering::lower(const Graph& graph, const Tensors& inputs) {
    Tensors values(graph.values.size());
    const auto look_up = [&](const std::vector<ValueId>& ids) {
        Tensors found;
        found.reserve(ids.size());
        for (const ValueId id : ids) found.push_back(values[id]);
        return found;
    };
    for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
    for (const Node& node : graph.nodes) {
        if (context_.style.names_nodes && node.op != Op::constant && !node.origins.empty())
            context_.write.comment(concatenate(name_of(node), " of ", node.origins.back()));
        if (node.outputs.empty()) continue;
        const Tensors results =
            lower_node(graph, {node, look_up(node.inputs), type_of(graph.type(node.output()))});
        for (std::size_t i = 0; i < results.size(); ++i) values[node.outputs[i]] = results[i];
    }
    return look_up(graph.outputs);
}

Tensors GraphLowering::lower_node(const Graph& graph, const Call& call) {
    const Op op = call.node.op;
    if (op == Op::branch) return lower_branch(graph, call);
    if (op == Op::loop) return lower_loop(graph, call);
    if (op == Op::scatter) return {lower_scatter(context_, call)};
    if (call.result.count() == 0) {
        Tensors empty;
        for (const Type& type : result_types(graph, call.node)) empty.push_back(context_.write.bits(type, 0));
        return empty;
    }
    if (op == Op::constant) return {lower_constant(call, graph.values[call.node.output()].name)};
    return op == Op::sort ? lower_sort(context_, call) : Tensors{lower_single(context_, call)};
}

/// XLA's rules for a float that it knows are not exact: it drops the 0 from -0 + 0, and divides by
/// multiplying.
Tensor GraphLowering::lower_constant(const Call& call, const std::string& name) {
    const DataType element = call.result.element;
    if (call.result.count() != 1) return add_parameter({call.result, name, call.node.weight});
    const std::uint64_t bits = codegen::scalar_bits(call.node);
    if (!is_floating(element)) return context_.write.bits(call.result, bits);
    if (!numbers_.contains({element, bits}))
        numbers_[{element, bits}] = add_parameter({{element, {}}, name, call.node.weight});
    return context_.write.reshape(numbers_.at({element, bits}), call.result.shape);
}

Tensors GraphLowering::lower_branch(const Graph& graph, const Call& call) {
    Writer& write = context_.write;
    const Tensor fault = context_.fault;
    std::vector<std::string> sides;
    sides.reserve(call.node.regions.size());
    for (const Graph& side : call.node.regions) {
        sides.push_back(write.region({}, [&](const Tensors&) {
            context_.fault = fault;
            Tensors results = lower(side, {call.operands.begin() + 1, call.operands.end()});
            results.push_back(context_.fault);
            return results;
        }));
    }
    std::vector<Type> types = result_types(graph, call.node);
    types.push_back(fault);
    Tensors results = write.apply_many("if", {write.reshape(call.x(), {})}, types, {}, sides);
    context_.fault = take_last(results);
    return results;
}

/// Its state is the results so far, the fault, the condition and the iteration's number.
Tensors GraphLowering::lower_loop(const Graph& graph, const Call& call) {
    Writer& write = context_.write;
    const Graph& region = call.node.regions.front();
    const auto carried = static_cast<std::size_t>(call.node.integer("carried"));
    const std::int64_t trips = call.sizes("trips").front();
    const Type counter{DataType::i64, {}};
    Tensors first;
    for (const Type& type : result_types(graph, call.node))
        first.push_back(first.size() < carried ? call.operands[first.size() + 1] : write.bits(type, 0));
    if (trips == 0) return first;
    first.insert(first.end(), {context_.fault, write.reshape(call.x(), {}), write.bits(counter, 0)});
    const std::vector<Type> types(first.begin(), first.end());

    const std::string goes_on = write.region(types, [&](const Tensors& state) {
        const Tensor has_trips =
            write.compare("LT", state.back(), write.bits(counter, static_cast<std::uint64_t>(trips)));
        return Tensors{write.map("and", {state.end()[-2], has_trips})};
    });
    const std::string body = write.region(types, [&](Tensors state) {
        const Tensor iteration = take_last(state);
        take_last(state);
        context_.fault = take_last(state);
        Tensors inputs = call.operands;
        inputs.front() = write.reshape(iteration, type_of(region.type(region.inputs.front())).shape);
        std::copy_n(state.begin(), carried, inputs.begin() + 1);
        const Tensors outputs = lower(region, inputs);
        std::copy_n(outputs.begin() + 1, carried, state.begin());
        for (std::size_t row = carried; row < state.size(); ++row) {
            Integers shape = state[row].shape;
            shape.front() = 1;
            Tensors operands{state[row], write.reshape(outputs[row + 1], shape), iteration};
            operands.resize(2 + shape.size(), write.bits(counter, 0));
            state[row] = write.apply("dynamic_update_slice", operands, state[row]);
        }
        state.insert(state.end(), {context_.fault, write.reshape(outputs.front(), {}),
                                   write.map("add", {iteration, write.bits(counter, 1)})});
        return state;
    });
    Tensors results = write.apply_many("while", first, types, {}, {goes_on, body});
    results.resize(results.size() - 2);
    context_.fault = take_last(results);
    return results;
}

}  // namespace backplane::tpu::stablehlo
