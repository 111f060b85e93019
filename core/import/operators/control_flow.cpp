#include "import/operators/bag_loops.hpp"

// A body that is one graph of fixed types becomes a region, and the node one of Backplane's operations. For
// any other the host lowers the body as runs reach it, for the types that it then has.

namespace backplane::core::lowering {
namespace {

using Outputs = std::vector<Binding>;

Tensor truth_of(Tensor condition) {
    expect(condition.element() == DataType::boolean, "the condition is ", condition.type(), ", not a bool");
    return as_scalar(condition);
}

/// The value of a condition, if it is known. PyTorch guards a squeeze by asking whether a size is 1, so a
/// size that is compared with 0 or 1 is assumed to be larger. It looks `reach` nodes back, since the paths
/// through a chain of Xor can double with each.
std::optional<bool> decided(NodeContext& node, Tensor condition, int reach = 8) {
    if (const std::optional<Dim> known = condition.known_dim()) return *known != 0;
    const Node* producer = condition.builder().producer(condition.id());
    if (producer == nullptr || reach == 0) return std::nullopt;
    const Tensors operands = tensors_of(condition.builder(), producer->inputs);
    if (producer->op == Op::reshape) return decided(node, operands[0], reach - 1);
    if (producer->op == Op::bit_xor) {
        const std::optional<bool> left = decided(node, operands[0], reach - 1);
        const std::optional<bool> right = decided(node, operands[1], reach - 1);
        return left && right ? std::optional(*left != *right) : std::nullopt;
    }
    if (producer->op != Op::compare) return std::nullopt;
    const Comparison comparison = comparison_of(producer->attributes);
    const std::optional<Dim> left = operands[0].known_dim();
    const std::optional<Dim> right = operands[1].known_dim();
    if (!left || !right) return std::nullopt;
    const bool size_is_left = *right == 0 || *right == 1;
    const Dim& size = size_is_left ? *left : *right;
    if (size.as_symbol() == nullptr || (!size_is_left && *left != 0 && *left != 1)) return std::nullopt;
    node.guess_larger_than_one(size);
    return comparison == Comparison::not_equal || (comparison != Comparison::equal && !size_is_left);
}

Scope with_nodes_of(const SourceGraph& body, Scope scope) {
    for (const SourceNode& node : body.nodes) scope.nodes.push_back(&node);
    for (const Declaration& output : body.outputs) scope.outputs.push_back({output.name});
    return scope;
}

/// The scope as one graph, if it can be that. What is wrong with a body is an error only once it runs.
std::optional<Graph> region_of(Scope scope) {
    const auto is_open = [](const Parameter& parameter) {
        return std::holds_alternative<std::string>(parameter);
    };
    if (std::ranges::any_of(scope.parameters, is_open)) return std::nullopt;
    scope.copies_outputs = true;
    try {
        Piece piece = lower(scope);
        if (piece.is_whole() && !piece.random_state) return std::move(piece.graph);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::out_of_memory) throw;
    }
    return std::nullopt;
}

std::vector<TensorType> types_of(const Graph& graph, std::span<const ValueId> values) {
    std::vector<TensorType> types;
    types.reserve(values.size());
    for (const ValueId value : values) types.push_back(graph.type(value));
    return types;
}

/// Appends a node of control flow whose further operands are the tensors in `arguments`.
Outputs append_control(FoldingBuilder& builder, Node node, std::span<const Binding> arguments) {
    for (const Binding& argument : arguments) node.inputs.push_back(argument.tensors.front());
    for (Graph& region : node.regions) {
        for (const Dim& requirement : std::exchange(region.requirements, {}))
            builder.require_nonnegative(requirement);
    }
    Outputs outputs;
    for (const ValueId result : builder.append(std::move(node))) outputs.push_back(binding_of(result));
    return outputs;
}

/// What a branch requires would have to hold even when it is not taken.
bool requires_nothing_new(const Graph& region, const Graph& outer) {
    return std::ranges::all_of(region.requirements, [&](const Dim& dim) {
        return std::ranges::count(outer.requirements, dim) != 0;
    });
}

Outcome branch(const StructuralNode& node) {
    const std::array bodies{node.context.get<Body>("then_branch"), node.context.get<Body>("else_branch")};
    const Tensor condition = truth_of(node.tensor(0));
    if (const std::optional<bool> holds = decided(node.context, condition)) return bodies.at(*holds ? 0 : 1);

    const Enclosure enclosure = node.enclose();
    HostWork work{HostStep{HostStep::Kind::branch}, {binding_of(condition)}};
    work.operands.insert(work.operands.end(), enclosure.arguments.begin(), enclosure.arguments.end());
    Node regular{.op = Op::branch};
    for (const Body& body : bodies) {
        work.step.bodies.push_back(std::make_shared<const Scope>(with_nodes_of(*body, enclosure.scope)));
        std::optional<Graph> region = region_of(*work.step.bodies.back());
        if (region && requires_nothing_new(*region, condition.builder().graph()))
            regular.regions.push_back(std::move(*region));
    }
    const std::vector<Graph>& regions = regular.regions;
    if (regions.size() != 2 || regions[0].outputs.empty() ||
        types_of(regions[0], regions[0].outputs) != types_of(regions[1], regions[1].outputs)) {
        return work;
    }
    return append_control(condition.builder(), std::move(regular), work.operands);
}

/// The body's scope. Its parameters are the iteration's number, the carried values, and then those of
/// `scope`. A carried value without a type is open.
Scope loop_scope(const SourceGraph& body, Scope scope,
                 const std::vector<std::optional<TensorType>>& carried) {
    GraphBuilder known(scope.known);
    const auto bind_scalar = [&](const Declaration& input, ValueId value) {
        const bool is_list = input.shape && input.shape->size() == 1;
        scope.bindings[input.name] = binding_of(is_list ? known.reshape(value, {1}) : value);
    };
    const ValueId number = known.input(body.inputs[0].name, {DataType::i64, {}});
    bind_scalar(body.inputs[0], number);
    bind_scalar(body.inputs[1], known.scalar(DataType::boolean, 1));
    std::vector<Parameter> leading{number};
    for (std::size_t index = 0; index < carried.size(); ++index) {
        const std::string& name = body.inputs[index + 2].name;
        const std::optional<TensorType>& type = carried[index];
        leading.push_back(type ? Parameter(known.input(name, *type)) : Parameter(name));
        if (type) scope.bindings[name] = binding_of(std::get<ValueId>(leading.back()));
    }
    scope.parameters.insert(scope.parameters.begin(), leading.begin(), leading.end());
    return with_nodes_of(body, std::move(scope));
}

/// Sizes that are only named count as zero.
std::optional<TensorType> declared_row(const Declaration& output) {
    if (!output.element) return std::nullopt;
    TensorType type{*output.element, output.shape.value_or(Shape())};
    std::ranges::replace_if(type.shape, [](const Dim& dim) { return !dim.is_constant(); }, Dim(0));
    return type;
}

bool is_true(FoldingBuilder& builder, ValueId condition) {
    return builder.known_dims(condition) == std::vector<Dim>{1};
}

/// Whether each iteration gives a condition and the types that it took, and the number of rows is known.
bool is_regular(Graph& region, std::size_t carried, bool has_trips, Tensor condition) {
    FoldingBuilder builder(region);
    builder.set_origins(condition.builder().origins());
    const TensorType verdict = region.type(region.outputs.front());
    if (verdict.element != DataType::boolean || verdict.element_count() != 1 || region.outputs.size() == 1 ||
        types_of(region, std::span(region.inputs).subspan(1, carried)) !=
            types_of(region, std::span(region.outputs).subspan(1, carried))) {
        return false;
    }
    region.outputs.front() = builder.reshape(region.outputs.front(), {});
    return region.outputs.size() == 1 + carried || (has_trips && is_true(builder, region.outputs.front()) &&
                                                    is_true(condition.builder(), condition.id()));
}

/// Makes the number of trips part of the conditions, so that it need not be known. It is the last operand.
void count_trips(Graph& region, std::vector<Binding>& operands, Tensor trips, Tensor condition) {
    FoldingBuilder builder(region);
    builder.set_origins(trips.builder().origins());
    const Tensor done = Tensor(builder, region.inputs.front()) + 1;
    const Tensor most(builder, builder.input("trips", trips.type()));
    region.outputs.front() = (Tensor(builder, region.outputs.front()) & (done < most)).id();
    operands.front() = binding_of(condition & (trips > 0));
    operands.push_back(binding_of(trips));
}

Outputs append_loop(Graph region, std::size_t carried, std::optional<Tensor> trips, Tensor condition,
                    std::vector<Binding> operands) {
    Dim most = INT64_MAX;
    if (trips && region.outputs.size() == 1 + carried && !trips->known_dim()) {
        count_trips(region, operands, cast(as_scalar(*trips), DataType::i64), condition);
    } else if (trips) {
        most = max(dim_in(*trips), 0);
    }
    Node loop{.op = Op::loop,
              .attributes = {{"trips", Shape{most}}, {"carried", static_cast<std::int64_t>(carried)}}};
    loop.regions.push_back(std::move(region));
    return append_control(condition.builder(), std::move(loop), operands);
}

Outcome loop(const StructuralNode& node) {
    const Body body = node.context.get<Body>("body");
    const std::size_t carried = std::max<std::size_t>(node.operands.size(), 2) - 2;
    expect(body->inputs.size() == carried + 2 && body->outputs.size() > carried, "it carries ", carried,
           " values, but its body has ", body->inputs.size(), " inputs and ", body->outputs.size(),
           " outputs");
    expect(node.source.outputs.size() < body->outputs.size(), "it has more outputs than its body gives");
    const std::optional<Tensor> trips = node.optional_tensor(0);
    expect(!trips || is_integer(trips->element()), "the number of trips must be an integer");
    const Tensor condition =
        truth_of(node.optional_tensor(1).value_or(node.context.scalar(DataType::boolean, 1)));
    if (const auto bags = trips ? lower_loop_over_bags(node, *body, *trips, condition) : std::nullopt)
        return std::vector{binding_of(*bags)};

    const Enclosure enclosure = node.enclose();
    HostWork work{HostStep{.kind = HostStep::Kind::loop, .carried = carried},
                  {trips ? binding_of(as_scalar(*trips)) : Binding(), binding_of(condition)}};
    std::vector<std::optional<TensorType>> types(carried);
    for (std::size_t index = 0; index < carried; ++index) {
        const Binding& initial = work.operands.emplace_back(node.operands[index + 2]);
        if (initial.kind == ValueKind::tensor) types[index] = node.tensor(index + 2).type();
    }
    work.operands.insert(work.operands.end(), enclosure.arguments.begin(), enclosure.arguments.end());

    std::optional<Graph> region = region_of(loop_scope(*body, enclosure.scope, types));
    if (region && is_regular(*region, carried, trips.has_value(), condition))
        return append_loop(std::move(*region), carried, trips, condition,
                           {work.operands.begin() + 1, work.operands.end()});
    for (std::size_t index = carried + 1; index < body->outputs.size(); ++index) {
        work.step.rows.push_back(region ? region->type(region->outputs[index])
                                        : declared_row(body->outputs[index]));
    }
    std::ranges::fill(types, std::nullopt);
    work.step.bodies.push_back(std::make_shared<const Scope>(loop_scope(*body, enclosure.scope, types)));
    return work;
}

}  // namespace

std::vector<Structure> control_flow_structures() {
    return {{"If", branch, 1}, {"Loop", loop, SIZE_MAX}};
}

}  // namespace backplane::core::lowering
