#include <cctype>

#include "import/lowering/repeat.hpp"
#include "import/operators/operators.hpp"

// Each direction is one loop over time. The inputs of all steps are multiplied by their weights before it.

namespace backplane::core::lowering {
namespace {

struct Activation {
    std::string_view name;
    Tensor (*formula)(Tensor x, double alpha, double beta);
    /// In the table, the defaults of the parameters that it has.
    std::optional<double> alpha;
    std::optional<double> beta;

    Tensor operator()(Tensor x) const { return formula(x, alpha.value_or(0), beta.value_or(0)); }
};

constexpr auto known_activations = std::to_array<Activation>({
    {"Affine", [](Tensor x, double alpha, double beta) { return (x * alpha) + beta; }, 1, 0},
    {"Elu", [](Tensor x, double alpha, double) { return select(x < 0, expm1(x) * alpha, x); }, 1},
    {"HardSigmoid", [](Tensor x, double alpha, double beta) { return clamp((x * alpha) + beta, 0, 1); }, 0.2,
     0.5},
    {"LeakyRelu", [](Tensor x, double alpha, double) { return select(x < 0, x * alpha, x); }, 0.01},
    {"Relu", [](Tensor x, double, double) { return maximum(x, 0); }},
    {"ScaledTanh", [](Tensor x, double alpha, double beta) { return tanh(x * beta) * alpha; }, 1, 1},
    {"Sigmoid", [](Tensor x, double, double) { return sigmoid(x); }},
    {"Softplus", [](Tensor x, double, double) { return maximum(x, 0) + log1p(exp(-abs(x))); }},
    {"Softsign", [](Tensor x, double, double) { return x / (abs(x) + 1); }},
    {"Tanh", [](Tensor x, double, double) { return tanh(x); }},
    {"ThresholdedRelu", [](Tensor x, double alpha, double) { return select(x > alpha, x, 0); }, 1},
});

Activation activation_named(std::string_view name) {
    const auto lowered = [](unsigned char letter) { return std::tolower(letter); };
    const auto* found = std::ranges::find_if(known_activations, [&](const Activation& known) {
        return std::ranges::equal(known.name, name, {}, lowered, lowered);
    });
    expect(found != known_activations.end(), "'", name, "' is not an activation of a recurrent layer");
    return *found;
}

/// Those of all directions. Each takes from the lists of parameters only what it has a use for.
std::vector<Activation> read_activations(NodeContext& node, const std::vector<std::string>& usual,
                                         std::int64_t directions) {
    std::vector<std::string> defaults = usual;
    if (directions == 2) defaults.insert(defaults.end(), usual.begin(), usual.end());
    const auto names = node.get<std::vector<std::string>>("activations", defaults);
    expect(names.size() >= defaults.size(), "it needs ", defaults.size(), " activations, not ", names.size());
    std::vector<Activation> activations;
    std::ranges::transform(names, std::back_inserter(activations), activation_named);
    const auto deal = [&](std::string_view attribute, std::optional<double> Activation::* parameter) {
        const auto values = node.get<std::vector<double>>(attribute, std::vector<double>());
        auto next = values.begin();
        for (Activation& activation : activations) {
            if (activation.*parameter && next != values.end()) activation.*parameter = *next++;
        }
    };
    deal("activation_alpha", &Activation::alpha);
    deal("activation_beta", &Activation::beta);
    return activations;
}

/// The parameters of one direction. The gates lie side by side along the last axis.
struct Cell {
    NodeContext& node;
    Dim size;
    Tensor recurrent_weights;  ///< [size, gates * size]
    Tensor recurrent_bias;
    std::optional<Tensor> peepholes;
    std::span<const Activation> activations;

    [[nodiscard]] Tensor gates(Tensor all, std::int64_t first, std::int64_t count = 1) const {
        return slice_axis(all, all.rank() - 1, size * first, size * count);
    }
    /// What `hidden` adds to some of the gates.
    [[nodiscard]] Tensor feedback(Tensor hidden, std::int64_t first, std::int64_t count = 1) const {
        return matrix_product(hidden, gates(recurrent_weights, first, count)) +
               gates(recurrent_bias, first, count);
    }
    [[nodiscard]] Tensor activated(std::size_t which, Tensor x) const {
        if (node.attribute("clip") == nullptr) return activations[which](x);
        return activations[which](clamp(x, -node.real("clip"), node.real("clip")));
    }
};

Tensors plain_step(const Cell& cell, Tensor input, const Tensors& state) {
    return {cell.activated(0, input + cell.feedback(state[0], 0))};
}

Tensors gated_step(const Cell& cell, Tensor input, const Tensors& state) {
    const Tensor hidden = state[0];
    const Tensor both = cell.activated(0, cell.gates(input, 0, 2) + cell.feedback(hidden, 0, 2));
    const Tensor update = cell.gates(both, 0);
    const Tensor reset = cell.gates(both, 1);
    const Tensor recalled = cell.node.flag("linear_before_reset") ? reset * cell.feedback(hidden, 2)
                                                                  : cell.feedback(reset * hidden, 2);
    return {((1 - update) * cell.activated(1, cell.gates(input, 2) + recalled)) + (update * hidden)};
}

Tensors long_short_term_step(const Cell& cell, Tensor input, const Tensors& state) {
    enum Gate : std::uint8_t { input_gate, output_gate, forget_gate, candidate };
    const Tensor sums = input + cell.feedback(state[0], 0, 4);
    const auto opening = [&](Gate gate, Tensor memory) {
        const Tensor own = cell.gates(sums, gate);
        return cell.activated(0, cell.peepholes ? own + (cell.gates(*cell.peepholes, gate) * memory) : own);
    };
    const Tensor admitted = opening(input_gate, state[1]);
    const Tensor retained = cell.node.flag("input_forget") ? 1 - admitted : opening(forget_gate, state[1]);
    const Tensor memory = (retained * state[1]) + (admitted * cell.activated(1, cell.gates(sums, candidate)));
    return {opening(output_gate, memory) * cell.activations[2](memory), memory};
}

/// What tells the three operators apart.
struct Kind {
    /// From the weighted input and the state to the next state, which begins with the output.
    Tensors (*step)(const Cell& cell, Tensor input, const Tensors& state);
    std::int64_t gates;
    std::vector<std::string> activations;
    std::size_t states = 1;
};

/// The inputs of a node, checked, widened, and with time or the direction as their first axis.
struct Operands {
    Tensor x;
    Tensor input_weights;
    Tensor recurrent_weights;
    Tensor biases;
    std::optional<Tensor> lengths;  ///< [batch, 1]
    Tensors initial;
    std::optional<Tensor> peepholes;
};

/// Converts between the node's layout and the one with the batch on the second axis, either way.
Tensor in_other_layout(NodeContext& node, Tensor x) {
    return node.flag("layout") ? transpose(x, {1, 0, 2}) : x;
}

Operands read_operands(NodeContext& node, const Kind& kind, std::int64_t directions) {
    const Tensor x = in_other_layout(node, widened(node.input_of_rank(0, 3)));
    const Dim batch = x.dim(1);
    const Dim size = node.attribute("hidden_size") ? node.integer("hidden_size") : node.input(2).dim(2);
    const Dim width = size * kind.gates;
    const auto checked = [&](std::size_t index, std::string_view name, const Shape& shape) {
        return with_shape(node, widened(node.input(index)), name, shape);
    };
    const auto or_zeros = [&](std::size_t index, std::string_view name, const Shape& shape) {
        return node.optional_input(index) ? checked(index, name, shape)
                                          : broadcast(scalar_like(x, 0.0), shape);
    };
    Operands operands{x, checked(1, "W", {directions, width, x.dim(2)}),
                      checked(2, "R", {directions, width, size}), or_zeros(3, "B", {directions, width * 2})};
    if (node.optional_input(4)) {
        operands.lengths = placed(with_shape(node, node.indices(4), "sequence_lens", {batch}), 0, 2);
    }
    const Shape state = node.flag("layout") ? Shape{batch, directions, size} : Shape{directions, batch, size};
    operands.initial.push_back(in_other_layout(node, or_zeros(5, "initial_h", state)));
    if (kind.states == 1) return operands;
    operands.initial.push_back(in_other_layout(node, or_zeros(6, "initial_c", state)));
    if (node.optional_input(7)) operands.peepholes = checked(7, "P", {directions, size * 3});
    return operands;
}

/// The outputs of all steps, and then the last state, each with an axis for the direction.
Tensors run_direction(NodeContext& node, const Kind& kind, const Operands& operands, std::int64_t direction,
                      std::span<const Activation> activations, bool backwards) {
    const auto own = [&](Tensor all) { return squeeze(slice_axis(all, 0, direction, 1), {0}); };
    const Dim steps = operands.x.dim(0);
    const Dim width = operands.input_weights.dim(1);
    const Cell cell{node,
                    operands.recurrent_weights.dim(2),
                    transpose(own(operands.recurrent_weights), {1, 0}),
                    slice_axis(own(operands.biases), 0, width, width),
                    operands.peepholes ? std::optional(own(*operands.peepholes)) : std::nullopt,
                    activations};
    const Tensor inputs = matrix_product(operands.x, transpose(own(operands.input_weights), {1, 0})) +
                          slice_axis(own(operands.biases), 0, 0, width);
    Tensors initial;
    std::ranges::transform(operands.initial, std::back_inserter(initial), own);

    const Iteration loop = repeat(steps, initial, [&](Tensor number, const Tensors& state) -> Iteration {
        const Tensor time = backwards ? scalar_like(number, steps - 1) - number : number;
        Tensors next = kind.step(cell, take(inputs, 0, time, Indices::in_range), state);
        if (!operands.lengths) return {next, {next[0]}};
        // Beyond the end of its sequence, a state waits.
        const Tensor inside = time < *operands.lengths;
        for (std::size_t i = 0; i < next.size(); ++i) next[i] = select(inside, next[i], state[i]);
        return {next, {select(inside, next[0], 0)}};
    });
    const Tensor outputs = backwards ? flip(loop.rows[0], 0) : loop.rows[0];
    Tensors results{reshape(outputs, joined({{steps, 1}, outputs.dims(1)}))};
    for (const Tensor last : loop.state) {
        results.push_back(placed(operands.lengths ? select(*operands.lengths > 0, last, 0) : last, 1, 3));
    }
    return results;
}

Tensors recurrence(NodeContext& node, const Kind& kind) {
    node.ignore({"output_sequence"});
    expect(node.real("clip", 1) > 0, "attribute 'clip' must be positive");
    const std::string_view way = node.choice("direction", {"forward", "reverse", "bidirectional"});
    const std::int64_t directions = way == "bidirectional" ? 2 : 1;
    const Operands operands = read_operands(node, kind, directions);
    const std::vector<Activation> activations = read_activations(node, kind.activations, directions);

    Tensors results = run_direction(node, kind, operands, 0, activations, way == "reverse");
    if (directions == 2) {
        const Tensors second = run_direction(node, kind, operands, 1,
                                             std::span(activations).subspan(kind.activations.size()), true);
        for (std::size_t i = 0; i < results.size(); ++i)
            results[i] = concat({results[i], second[i]}, i == 0 ? 1 : 0);
    }
    if (node.flag("layout")) results[0] = transpose(results[0], {2, 0, 1, 3});
    for (Tensor& state : std::span(results).subspan(1)) state = in_other_layout(node, state);
    for (Tensor& result : results) result = cast(result, node.input(0).element());
    return results;
}

}  // namespace

Family recurrent_operators() {
    return {
        {"GRU", [](NodeContext& node) { return recurrence(node, {gated_step, 3, {"Sigmoid", "Tanh"}}); }},
        {"LSTM",
         [](NodeContext& node) {
             return recurrence(node, {long_short_term_step, 4, {"Sigmoid", "Tanh", "Tanh"}, 2});
         }},
        {"RNN", [](NodeContext& node) { return recurrence(node, {plain_step, 1, {"Tanh"}}); }},
    };
}

}  // namespace backplane::core::lowering
