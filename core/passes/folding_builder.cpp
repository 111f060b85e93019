#include "passes/folding_builder.hpp"

#include "interpreter/interpreter.hpp"
#include "passes/node_identity.hpp"
#include "passes/peepholes.hpp"
#include "passes/shape_folding.hpp"
#include "support/limits.hpp"

namespace backplane::core {
namespace {

/// Tensors of so few elements are folded whatever they are made from.
constexpr std::int64_t few_elements = 256;
/// How far `known_dims` expands broadcasts and the like.
constexpr std::int64_t most_expanded_dims = std::int64_t{1} << 20;
/// Operators and decompositions may split each of a user's axes, but not without end.
constexpr std::size_t most_inner_axes = 4 * most_axes;

bool is_one_of(Op op, std::initializer_list<Op> ops) {
    return std::ranges::find(ops, op) != ops.end();
}

std::int64_t count_of(const TensorType& type) {
    return element_count(evaluate(type.shape, {}));
}

bool is_small(const TensorType& type) {
    return type.is_static() && count_of(type) <= few_elements;
}

/// The elements that computing a node with fixed shapes has to visit.
double steps_of(const Graph& graph, const Node& node, const TensorType& result) {
    auto steps = static_cast<double>(count_of(result));
    const auto for_each_of = [&](const auto& sizes) {
        for (const auto& size : sizes) steps *= static_cast<double>(Dim(size).offset());
    };
    if (node.op == Op::dot) for_each_of(std::span(graph.shape(node.inputs[0])).last(1));
    if (node.op == Op::convolution) for_each_of(std::span(graph.shape(node.inputs[1])).subspan(1));
    if (node.op == Op::max_pool || node.op == Op::average_pool) for_each_of(node.integers("window"));
    return steps;
}

void expect_within_limits(const Graph& graph, std::span<const TensorType> results) {
    if (graph.nodes.size() >= most_operations)
        fail(ErrorCode::unsupported, "the model takes more than ", most_operations, " operations");
    for (const TensorType& result : results) {
        if (result.rank() > most_inner_axes) expect_few_axes(result.rank());
        expect_addressable(result);
    }
}

bool widens_bytes(DataType from, DataType to) {
    return is_integer(from) && size_of(from) == 1 && size_of(to) > 1;
}

bool has_symbolic_attribute(const Node& node) {
    return std::ranges::any_of(node.attributes, [](const auto& attribute) {
        const auto* dims = std::get_if<Shape>(&attribute.second);
        return dims != nullptr && !std::ranges::all_of(*dims, &Dim::is_constant);
    });
}

Operand view_of(const TensorType& type, const Weight& elements) {
    return {type.element, evaluate(type.shape, {}), elements->bytes().data()};
}

std::vector<Weight> compute(const Graph& graph, const Node& node, const std::vector<Weight>& operands,
                            std::span<const TensorType> results) {
    const SymbolValues no_symbols;
    Evaluation evaluation{node, {}, {}, no_symbols, Cancellation()};
    for (std::size_t i = 0; i < operands.size(); ++i) {
        evaluation.operands.push_back(view_of(graph.type(node.inputs[i]), operands[i]));
    }
    std::vector<std::vector<std::byte>> buffers(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
        buffers[i].resize(results[i].byte_size().offset());
        evaluation.results.push_back({results[i].element, evaluate(results[i].shape, {}), buffers[i].data()});
    }
    interpret(evaluation);
    std::vector<Weight> weights;
    weights.reserve(buffers.size());
    for (std::vector<std::byte>& buffer : buffers) weights.push_back(make_weight(std::move(buffer)));
    return weights;
}

}  // namespace

std::vector<ValueId> FoldingBuilder::append(Node node) {
    std::vector<TensorType> results = admit(node);
    expect_within_limits(graph(), results);
    // Whatever is built in place of the node comes from where it did.
    std::vector<Origin> outer_origins = origins();
    set_origins(node.origins);
    std::vector<ValueId> outputs = simplify_and_place(std::move(node), std::move(results));
    set_origins(std::move(outer_origins));
    return outputs;
}

std::optional<std::vector<Dim>> FoldingBuilder::known_dims(ValueId value) {
    if (facts(value).dims) return facts(value).dims;
    const std::int64_t most = can_expand() ? most_expanded_dims : few_elements;
    if (facts(value).is_fixed && count_of(type(value)) > std::max(facts(value).stored, most))
        return std::nullopt;
    const Weight elements = is_floating(element(value)) ? nullptr : known_constant(value);
    if (elements == nullptr) return std::nullopt;
    const Integers numbers = load_all<std::int64_t>(view_of(type(value), elements));
    const auto wrapped = [&](std::int64_t number) { return number < 0 && element(value) == DataType::u64; };
    if (std::ranges::any_of(numbers, wrapped)) return std::nullopt;
    return std::vector<Dim>(numbers.begin(), numbers.end());
}

Weight FoldingBuilder::known_constant(ValueId value) {
    const Facts& wanted = facts(value);
    if (!wanted.is_fixed || wanted.elements != nullptr) return wanted.elements;
    if (wanted.largest > std::max(wanted.stored, FoldingBudget::most_expanded_elements) ||
        FoldingBudget::is_slow(wanted.steps, wanted.stored)) {
        fail(ErrorCode::unsupported, "a constant that is needed before the run takes ", wanted.steps,
             " elements to compute, which is too many");
    }
    const bool expands = wanted.largest > std::max(wanted.stored, few_elements);
    std::map<ValueId, Weight> large;  // Not kept beyond this call.
    const auto elements_of = [&](ValueId id) {
        return facts_[id].elements ? facts_[id].elements : large.at(id);
    };
    for (const std::size_t index : nodes_behind(value, [](const Facts& known) { return !!known.elements; })) {
        const Node& node = graph().nodes[index];
        std::vector<Weight> operands;
        std::ranges::transform(node.inputs, std::back_inserter(operands), elements_of);
        std::vector<TensorType> results;
        std::ranges::transform(node.outputs, std::back_inserter(results),
                               [&](ValueId id) { return type(id); });
        if (expands) budget_.spend_on_expanding(steps_of(graph(), node, results.front()));
        if (expands && !can_expand())
            fail(ErrorCode::unsupported,
                 "the constants that are needed before the run take too long to compute");
        const std::vector<Weight> computed = compute(graph(), node, operands, results);
        for (std::size_t i = 0; i < computed.size(); ++i) {
            (is_small(results[i]) ? facts_[node.outputs[i]].elements : large[node.outputs[i]]) = computed[i];
        }
    }
    return elements_of(value);
}

const Node* FoldingBuilder::producer(ValueId value) {
    const std::optional<std::size_t> index = facts(value).node;
    return index ? &graph().nodes[*index] : nullptr;
}

/// Also catches up with the nodes that were added since the last call.
const FoldingBuilder::Facts& FoldingBuilder::facts(ValueId value) {
    facts_.resize(graph().values.size());
    for (; nodes_with_facts_ < graph().nodes.size(); ++nodes_with_facts_) {
        const Node& node = graph().nodes[nodes_with_facts_];
        for (const ValueId output : node.outputs) {
            Facts& derived = facts_[output] = derive_facts(node, graph().type(output));
            derived.node = nodes_with_facts_;
            if (derived.is_fixed) derived.stored = std::min(derived.stored, count_of(graph().type(output)));
        }
    }
    return facts_.at(value);
}

FoldingBuilder::Facts FoldingBuilder::derive_facts(const Node& node, const TensorType& result) const {
    Facts derived;
    if (node.op == Op::other || is_control_flow(node.op)) return derived;
    derived.follows_from_symbols =
        std::ranges::all_of(node.inputs, [&](ValueId input) { return facts_[input].follows_from_symbols; });
    if (is_storage_only(result.element)) return derived;
    derived.is_fixed = result.is_static() && !has_symbolic_attribute(node);
    derived.is_index = node.op == Op::iota;
    if (node.op == Op::dim) derived.dims = node.dims("values");
    if (node.op == Op::constant) {
        derived.elements = node.weight;
        derived.stored = count_of(result);
    } else if (derived.is_fixed) {
        derived.largest = count_of(result);
        derived.steps = steps_of(graph(), node, result);
    }
    const bool keeps_index = is_one_of(node.op, {Op::add, Op::sub, Op::mul, Op::reshape, Op::broadcast});
    for (const ValueId input : std::set(node.inputs.begin(), node.inputs.end())) {
        const Facts& operand = facts_[input];
        derived.is_fixed = derived.is_fixed && operand.is_fixed;
        derived.is_index = derived.is_index || (keeps_index && operand.is_index);
        derived.is_decoded = derived.is_decoded || operand.is_decoded;
        derived.largest = std::max(derived.largest, operand.largest);
        derived.steps = std::max(derived.steps, operand.steps);
        if (operand.is_fixed) derived.stored = detail::checked_add(derived.stored, operand.stored);
    }
    if (node.op == Op::cast && widens_bytes(element(node.inputs.front()), result.element))
        derived.is_decoded = true;
    derived.is_decoded = derived.is_decoded && !is_small(result);
    return derived;
}

std::set<std::size_t> FoldingBuilder::nodes_behind(ValueId value,
                                                   const std::function<bool(const Facts&)>& is_known) {
    std::set<std::size_t> found;
    for (std::vector<ValueId> pending{value}; !pending.empty();) {
        const Facts& next = facts(pending.back());
        pending.pop_back();
        if (!next.node || is_known(next) || !found.insert(*next.node).second) continue;
        const std::vector<ValueId>& inputs = graph().nodes[*next.node].inputs;
        pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
    return found;
}

std::vector<ValueId> FoldingBuilder::simplify_and_place(Node node, std::vector<TensorType> results) {
    if (node.op == Op::constant) {
        budget_.earn(count_of(results.front()));
        return place_once(std::move(node), std::move(results));
    }
    if (is_control_flow(node.op)) return place(std::move(node), std::move(results));
    const TensorType result = results.front();
    if (results.size() == 1 && node.op != Op::scatter && result.is_static() && count_of(result) == 0) {
        return {constant(result, make_weight({}))};
    }
    if (node.op == Op::dim) return {from_dims(result, node.dims("values"))};
    if (const auto simpler = apply_peepholes(*this, node, result)) return {*simpler};

    for (const ValueId input : node.inputs) facts(input);
    const Facts derived = derive_facts(node, result);
    const bool is_view = derived.is_index || node.op == Op::broadcast;
    std::optional<std::vector<Dim>> dims;
    try {
        if (derived.is_fixed) {
            const bool bloats = derived.largest > std::max(derived.stored, few_elements);
            const bool copies =
                !is_small(result) && is_one_of(node.op, {Op::reshape, Op::transpose, Op::slice});
            if (!is_view && !bloats && !copies && !derived.is_decoded &&
                budget_.spend_on_folding(derived.steps, derived.stored))
                return fold_constants(node, results);
        } else {
            dims = symbolic_elements(node, result);
        }
    } catch (const Error& error) {
        // An index out of range or an overflow is left to the run, which may not need this node at all.
        if (error.code() != ErrorCode::invalid_argument) throw;
    }
    if (dims && !is_view) return {from_dims(result, *dims)};
    std::vector<ValueId> outputs = place_once(std::move(node), std::move(results));
    if (dims) {
        facts(outputs.front());
        facts_[outputs.front()].dims = std::move(dims);
    }
    return outputs;
}

std::vector<ValueId> FoldingBuilder::fold_constants(const Node& node, std::span<const TensorType> results) {
    std::vector<Weight> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) operands.push_back(known_constant(input));
    std::vector<ValueId> outputs;
    for (const Weight& elements : compute(graph(), node, operands, results)) {
        // Not through `append`: what was folded earns nothing.
        const auto& [element, sizes] = results[outputs.size()];
        outputs.push_back(place_as_is({.op = Op::constant,
                                       .attributes = {{"type", to_attribute(element)}, {"shape", sizes}},
                                       .weight = elements}));
    }
    return outputs;
}

std::optional<std::vector<Dim>> FoldingBuilder::symbolic_elements(const Node& node,
                                                                  const TensorType& result) {
    const auto looks_like_shape = [](const TensorType& type) {
        return is_shape_type(type.element) && is_small(type);
    };
    const auto is_known = [&](ValueId input) {
        const Facts& known = facts(input);
        return looks_like_shape(graph().type(input)) &&
               (known.dims || (known.is_fixed && known.largest <= few_elements));
    };
    if (!looks_like_shape(result) || has_symbolic_attribute(node) ||
        !std::ranges::all_of(node.inputs, is_known)) {
        return std::nullopt;
    }
    std::vector<SymbolicTensor> operands;
    operands.reserve(node.inputs.size());
    for (const ValueId input : node.inputs)
        operands.push_back({evaluate(shape(input), {}), *known_dims(input)});
    std::optional<FoldedShape> folded = fold_shape(node, operands, result);
    if (!folded) return std::nullopt;
    for (const Dim& requirement : folded->requirements) require_nonnegative(requirement);
    return std::move(folded->elements);
}

ValueId FoldingBuilder::from_dims(const TensorType& type, const std::vector<Dim>& dims) {
    if (std::ranges::all_of(dims, &Dim::is_constant)) {
        std::vector<std::byte> bytes(type.byte_size().offset());
        store<std::int64_t>(evaluate(dims, {}), {type.element, evaluate(type.shape, {}), bytes.data()});
        return constant(type, make_weight(std::move(bytes)));
    }
    // These two are as simple as they get; appending them would come back here.
    const ValueId wide =
        place_as_is({.op = Op::dim, .attributes = {{"shape", type.shape}, {"values", dims}}});
    if (type.element == DataType::i64) return wide;
    const ValueId narrow =
        place_as_is({.op = Op::cast, .inputs = {wide}, .attributes = {{"type", to_attribute(type.element)}}});
    facts(narrow);
    facts_[narrow].dims = dims;
    return narrow;
}

ValueId FoldingBuilder::place_as_is(Node node) {
    std::vector<TensorType> results = admit(node);
    return place_once(std::move(node), std::move(results)).front();
}

std::vector<ValueId> FoldingBuilder::place_once(Node node, std::vector<TensorType> results) {
    const std::size_t hash = hash_of(node);
    for (auto [entry, end] = nodes_by_hash_.equal_range(hash); entry != end; ++entry) {
        Node& earlier = graph().nodes[entry->second];
        if (!compute_the_same(earlier, node)) continue;
        // A constant does no work to account for, and may have thousands of users.
        if (node.op == Op::constant) return earlier.outputs;
        std::set<Origin>& known = merged_origins_[entry->second];
        if (known.empty()) known.insert(earlier.origins.begin(), earlier.origins.end());
        for (const Origin& origin : node.origins) {
            if (!known.insert(origin).second) continue;
            count_copy_of(origin);
            earlier.origins.push_back(origin);
        }
        return earlier.outputs;
    }
    for (const Origin& origin : node.origins) count_copy_of(origin);
    nodes_by_hash_.emplace(hash, graph().nodes.size());
    return place(std::move(node), std::move(results));
}

void FoldingBuilder::count_copy_of(const Origin& origin) {
    bytes_of_origins_ += sizeof(origin) + origin.name.size();
    if (bytes_of_origins_ <= most_bytes_of_origins) return;
    fail(ErrorCode::unsupported,
         "the names of the model's nodes, with a copy for each operation, take more than ",
         most_bytes_of_origins, " bytes");
}

}  // namespace backplane::core
